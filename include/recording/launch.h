#pragma once

#include "base/error.h"

#include <sys/types.h>

/** The command of `sampler run`: our child, which waits before `exec` until it is released. */
struct launch;

/**
 * Forks, and makes us the subreaper of the child's descendants. Call it after
 * `signals_take_over` and before starting any thread. The command gets the signal mask and the
 * limits that we were started with.
 */
MUST_CHECK struct launch *launch_prepare(char **argv, bool stdout_to_stderr, struct error *err);

pid_t launch_pid(const struct launch *launch);

/** Lets the child `exec`, and does not wait. A second call does nothing. */
void launch_release(struct launch *launch);

/** After the release, waits for the `exec`. Fails with its errno if it did. */
MUST_CHECK bool launch_await_exec(struct launch *launch, struct error *err);

/** A child that was never released exits without running the command. Accepts NULL. */
void launch_destroy(struct launch *launch);
DEFINE_GUARD(launch, launch_destroy)

/** Fills `err` with why `exec` failed. Returns false. */
bool launch_explain_failure(const char *program, int errnum, struct error *err);
