#include "base/descriptor.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/session.h"
#include "recording/signals.h"

static error_t parse_attach(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = options;
    return argument_only_pid(key, argument, state, &options->recording.pid);
}

static int run_attach(int argc, char **argv)
{
    const struct argp argp = {
        .parser = parse_attach,
        .args_doc = "PID",
        .doc = "Profile a running process: every thread, including those born later."
               "\vExample: sampler attach 4242 -d 10 | flamegraph.pl > cpu.svg",
        .children = (const struct argp_child[]){{&record_argp}, {0}},
    };
    SCOPED(record_options_clear) struct record_options options = record_options_make();
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    SCOPED(descriptor_close) int signal_fd = signals_take_over();
    return session_record(&options, signal_fd) == SESSION_DONE ? STATUS_DONE : STATUS_FAILED;
}

static const struct command attach_command = {"attach", "PID", "Profile a running process", 10,
                                              run_attach};
REGISTER_COMMAND(attach_command);
