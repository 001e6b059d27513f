#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The names of `--every` files: %n is the sequence number, %t the UTC time, %p the PID, %% a %. */

/** Whether each file gets a name of its own. */
bool file_pattern_varies(const char *pattern);

/** Returns the name for now, to g_free. */
char *file_pattern_expand(const char *pattern, unsigned sequence, pid_t pid);
