#include "base/descriptor.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/session.h"
#include "recording/launch.h"
#include "recording/signals.h"

struct run_options {
    struct record_options record;
    char **command;
};

static error_t parse_run(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    struct run_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->record;
        break;
    case ARGP_KEY_ARG: // All that follows is the command's, options too.
        options->command = &state->argv[state->next - 1];
        state->next = state->argc;
        break;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "give the command to profile, as in: sampler run -- make test");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static int profile_command(struct record_options *options, char **command)
{
    SCOPED(descriptor_close) int signal_fd = signals_take_over();
    struct error err;
    struct launch *launch = launch_prepare(command, !output_path(options->output), &err);
    if (!launch)
        return message_error(&err);
    options->recording.launch = launch;
    options->recording.pid = launch_pid(launch);
    options->recording.subprocesses = true;

    enum session_result result = session_record(options, signal_fd);
    launch_destroy(launch);
    // The reader of the profile need not wait for a command that outlives `--duration`.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    int status = session_await_command(options, signal_fd);
    return status == 0 && result != SESSION_DONE ? STATUS_FAILED : status;
}

static int run_run(int argc, char **argv)
{
    const struct argp argp = {
        .parser = parse_run,
        .args_doc = "-- COMMAND...",
        .doc = "Start a command, and profile it and its descendants until it ends. Its exit status "
               "becomes ours. When the profile goes to stdout, the command's stdout goes to stderr."
               "\vExample: sampler run -o build.html -- make -j8",
        .children = (const struct argp_child[]){{&record_argp}, {0}},
    };
    struct run_options options = {record_options_make()};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int status = profile_command(&options.record, options.command);
    record_options_clear(&options.record);
    return status;
}

static const struct command run_command = {"run", "-- COMMAND...", "Start a command and profile it",
                                           20, run_run};
REGISTER_COMMAND(run_command);
