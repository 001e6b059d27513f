#pragma once

#include "base/attributes.h"

#include <glib.h>

/*
 * What went wrong without ending the job. Any thread may add a warning and never waits for the
 * terminal; the command line takes them and prints them.
 */

/** Queues a warning, unless the same text was queued before. Lines after the first are hints. */
PRINTF_LIKE(1, 2) void warning_add(const char *format, ...);

/** Returns the oldest queued warning, for the caller to g_free, or NULL. */
char *warning_take(void);

/**
 * Until it is called with NULL, appends this thread's warnings to `list`, as owned strings, and
 * queues none. It is for those that describe one of many profiles, and would come with each.
 */
void warning_divert(GPtrArray *list);
