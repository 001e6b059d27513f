#pragma once

#include "base/error.h"

#include <sys/types.h>

/**
 * Fills `err` with why the kernel refused, with `errnum`, to let us trace or read `pid` (a process
 * or one of its threads), and with what the user can do about it. Returns false.
 */
bool access_explain_denial(pid_t pid, int errnum, struct error *err);
