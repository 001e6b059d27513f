#pragma once

#include "base/error.h"

#include <sys/types.h>

/*
 * Why we may not trace a process, and what to do about it in a shell, in Docker and in Kubernetes.
 * Nothing here touches the process.
 */

/** Fails unless /proc is mounted, and numbers processes as our system calls do. */
MUST_CHECK bool access_check_proc(struct error *err);

/** Fails if no process at all can be traced from here. */
MUST_CHECK bool access_check_ptrace(struct error *err);

/** Fails if Yama keeps us from some or all of our own user's processes. */
MUST_CHECK bool access_check_yama(struct error *err);

/** From 0 to 3; 0 also where there is no Yama. */
int access_yama_scope(void);

/** Fails if ptrace is barred to us, or `pid` has a tracer. */
MUST_CHECK bool access_check_can_trace(pid_t pid, struct error *err);

/**
 * Fills `err` with why the kernel refused, with `errnum`, to let us trace or read `pid` (a process
 * or one of its threads), and with what the user can do about it. Returns false.
 */
bool access_explain_denial(pid_t pid, int errnum, struct error *err);

/** The same when /proc does not show `pid`. */
bool access_explain_absence(pid_t pid, struct error *err);
