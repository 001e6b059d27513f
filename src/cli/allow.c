#include "base/warning.h"
#include "cli/command.h"
#include "cli/message.h"
#include "recording/launch.h"
#include "target/access.h"

#include <errno.h>
#include <glib.h>
#include <sys/prctl.h>
#include <unistd.h>

static error_t parse_allow(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "give the command to start, as in: sampler allow -- ./server");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    *(char ***)state->input = &state->argv[state->next - 1];
    state->next = state->argc;
    return 0;
}

static void allow_any_tracer(void)
{
    struct error err;
    // EINVAL means that there is no Yama, and so nothing to lift.
    if (prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0) != 0 && errno != EINVAL)
        warning_add("cannot allow an attach: prctl(PR_SET_PTRACER): %s", g_strerror(errno));
    else if (access_yama_scope() > 1 && !access_check_yama(&err))
        warning_add("`allow` has no effect here: %s\n%s", err.cause, err.remedy);
}

static int run_allow(int argc, char **argv)
{
    const struct argp argp = {
        .parser = parse_allow,
        .args_doc = "-- COMMAND...",
        .doc = "Become a command that any process of the same user may attach to, although Yama's "
               "ptrace_scope is 1. That lasts across exec, but its children do not inherit it."
               "\vExample: sampler allow -- ./server --port 8080",
    };
    char **command = NULL;
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &command);
    allow_any_tracer();
    message_warnings();
    execvp(command[0], command);
    struct error err;
    launch_explain_failure(command[0], errno, &err);
    message_error(&err);
    return err.errnum == ENOENT ? 127 : 126;
}

static const struct command allow_command = {
    "allow", "-- COMMAND...", "Start a command that may be attached to under Yama", 100, run_allow};
REGISTER_COMMAND(allow_command);
