#include "cli/arguments.h"

#include "base/quantity.h"
#include "base/text.h"

#include <glib.h>

pid_t argument_pid(const struct argp_state *state, const char *text)
{
    guint64 pid = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT32_MAX, &pid, NULL))
        argp_error(state, "'%s' is not a PID: give one number, such as `pgrep -n NAME` prints",
                   text_printable(text));
    return (pid_t)pid;
}

error_t argument_only_pid(int key, const char *text, const struct argp_state *state, pid_t *pid)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give the PID of a process; `sampler doctor` lists them");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    if (state->arg_num > 0)
        argp_error(state, "give one PID; for a server and its workers, give the parent's with -s");
    *pid = argument_pid(state, text);
    return 0;
}

double argument_number(const struct argp_state *state, const char *option, const char *text,
                       double least, double most)
{
    double number = 0;
    if (!quantity_parse_number(text, &number) || number < least || number > most)
        argp_error(state, "%s needs a number from %.10g to %.10g, not '%s'", option, least, most,
                   text_printable(text));
    return number;
}

int64_t argument_time(const struct argp_state *state, const char *option, const char *text)
{
    int64_t time = 0;
    if (!quantity_parse_time(text, &time) || time <= 0)
        argp_error(state, "%s needs a time above zero, such as 10, 2.5, 500ms or 2m, not '%s'",
                   option, text_printable(text));
    return time;
}

void argument_append(char ***list, const char *text)
{
    unsigned count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(text);
    (*list)[count + 1] = NULL;
}
