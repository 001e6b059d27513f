#pragma once

#include "base/error.h"

#include <sys/types.h>

/** Fails if ptrace is barred to us, or `pid` has a tracer. It does not touch the process. */
MUST_CHECK bool access_check_can_trace(pid_t pid, struct error *err);

/**
 * Fills `err` with why the kernel refused, with `errnum`, to let us trace or read `pid` (a process
 * or one of its threads), and with what the user can do about it. Returns false.
 */
bool access_explain_denial(pid_t pid, int errnum, struct error *err);
