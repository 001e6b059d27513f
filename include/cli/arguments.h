#pragma once

#include <argp.h>
#include <stdint.h>
#include <sys/types.h>

/* Values on the command line. A bad one ends the program with its cause and STATUS_USAGE. */

pid_t argument_pid(const struct argp_state *state, const char *text);

/** The argp parser's cases for a command whose one argument is a PID. */
error_t argument_only_pid(int key, const char *text, const struct argp_state *state, pid_t *pid);

/** A number from `least` to `most`. `option` is its name, such as `--rate`. */
double argument_number(const struct argp_state *state, const char *option, const char *text,
                       double least, double most);

/** A time above zero. */
int64_t argument_time(const struct argp_state *state, const char *option, const char *text);

/** Appends a copy of `text` to a NULL-terminated list, which may be NULL. g_strfreev frees it. */
void argument_append(char ***list, const char *text);
