#pragma once

#include "base/attributes.h"

#include <stdbool.h>

/** Why something failed. The code that knows describes it; only the command line prints it. */
struct error {
    int errnum;       // 0 when no system call failed.
    char cause[512];  // What we tried, and on what.
    char remedy[768]; // What the user can do next; may be empty.
};

/** Fills `err` and returns false. `remedy` and `err` may be NULL. */
PRINTF_LIKE(4, 5)
bool fail(struct error *err, int errnum, const char *remedy, const char *format, ...);
