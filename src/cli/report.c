#include "base/warning.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "formats/read.h"

struct arguments {
    struct output *output;
    char **paths;
    unsigned count;
};

static error_t parse(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = arguments->output;
        return 0;
    case ARGP_KEY_ARGS:
        arguments->paths = state->argv + state->next;
        arguments->count = (unsigned)(state->argc - state->next);
        input_check_paths(state, arguments->paths, arguments->count);
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "give a profile to read, or `-` for standard input");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp ARGP = {
    .parser = parse,
    .args_doc = "FILE...",
    .doc = "Merge, filter, convert or symbolize saved profiles: folded stacks or pprof, gzipped or "
           "not. `-` is standard input. The default format is text.\v"
           "Examples:\n"
           "  sampler report cpu.pb.gz --focus parse\n"
           "  sampler report heap-*.pb.gz -o growth.html\n"
           "  sampler report stripped.pb.gz --debug-dir build -o named.pb.gz",
    .children = (const struct argp_child[]){{&output_argp}, {0}},
};

static int run(int argc, char **argv)
{
    SCOPED(output_guard) struct output *output = output_create("text");
    struct arguments arguments = {output};
    if (argp_parse(&ARGP, argc, argv, 0, NULL, &arguments) != 0)
        return STATUS_USAGE;

    struct error err;
    SCOPED(input_clear) struct input input = {0};
    if (!output_check(output, PROFILE_OTHER, output_path(output), &err) ||
        !input_read(output, arguments.paths, arguments.count, &input, &err))
        return message_error(&err);
    if (input.profile->samples->len == 0)
        warning_add("the profile is empty");
    struct document document = {
        .measure = input.selection.measure,
        .title = arguments.count == 1 ? read_name(arguments.paths[0]) : NULL,
    };
    if (!output_write_document(output, document, output_path(output), &err))
        return message_error(&err);
    return STATUS_DONE;
}

static const struct command command = {
    "report", "FILE...", "Merge, filter, convert or symbolize saved profiles", 50, run};
REGISTER_COMMAND(command);
