#pragma once

#include "base/error.h"

/* All that the user reads on stderr. Control characters in it are made harmless. */

/** Prints `sampler: ` and one line. */
PRINTF_LIKE(1, 2) void message_note(const char *format, ...);

/** Prints one warning. Lines after the first are hints. */
void message_warning(const char *warning);

/** Prints the warnings that have been queued. `main` does so last of all. */
void message_warnings(void);

/** Prints the queued warnings, then the cause and the remedy. Returns STATUS_FAILED. */
int message_error(const struct error *err);

/** On a terminal, shows a line that the next message replaces. An empty one clears it. */
PRINTF_LIKE(1, 2) void message_progress(const char *format, ...);
