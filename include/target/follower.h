#pragma once

#include "target/tracer.h"

/**
 * Stays attached, on a thread of its own, to a child that has not yet called `exec` and to all that
 * descends from it, to be there when a program starts, forks and ends. Every signal passes through
 * it, so it suits a command that we launched, not a process in production.
 *
 * A program that gains privilege by `exec` would not gain it while traced, so it is let go.
 * Like the tracer, it leaves everything correct if we are killed. It needs Linux 5.3.
 */
struct follower;

/** Called on the follower's thread, while the process in question waits. */
struct follower_events {
    /** Its libraries are mapped, and none of their code has run. The hold is of its only thread. */
    void (*started)(void *context, struct hold *hold);
    /** `child` has not yet run. It may share the parent's memory. */
    void (*forked)(void *context, struct process *parent, struct process *child);
    /** Its memory may be about to go, by `exec`. This is not seen before every `exec`. */
    void (*leaving)(void *context, struct process *process);
    /** It is exiting, and its memory is still there; or it has called `exec`, and it is not. */
    void (*ended)(void *context, struct process *process, bool by_exec);
    void *context;
};

/** Each program gets a `struct process` of its own. */
MUST_CHECK struct follower *follower_start(pid_t pid, const struct follower_events *events,
                                           struct error *err);

/** Lets every thread go, without stopping any. Accepts NULL. */
void follower_stop(struct follower *follower);
