#include "base/text.h"
#include "base/warning.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "formats/read.h"

#include <string.h>

struct arguments {
    struct output *output;
    char *paths[2];
    enum compare_basis basis;
};

enum {
    OPTION_COMPARE = 0x100
};

static enum compare_basis parse_basis(const struct argp_state *state, const char *text)
{
    if (strcmp(text, "shares") == 0)
        return COMPARE_SHARES;
    if (strcmp(text, "amounts") != 0)
        argp_error(state, "--compare needs `shares` or `amounts`, not '%s'", text_printable(text));
    return COMPARE_AMOUNTS;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = arguments->output;
        return 0;
    case OPTION_COMPARE:
        arguments->basis = parse_basis(state, argument);
        return 0;
    case ARGP_KEY_ARG:
        if (state->arg_num < 2)
            arguments->paths[state->arg_num] = argument;
        return 0;
    case ARGP_KEY_END:
        if (state->arg_num != 2)
            argp_error(state, "give two profiles, before and after; `sampler report` merges more");
        input_check_paths(state, arguments->paths, 2);
        if (!output_format(arguments->output)->compares)
            argp_error(state,
                       "%s cannot show a difference: choose text, markdown, folded, svg or html",
                       output_format(arguments->output)->name);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp ARGP = {
    .options = (const struct argp_option[]){{"compare", OPTION_COMPARE, "WHAT", 0,
                                             "`shares` of the total (default for CPU and wall) or "
                                             "`amounts` (default for heap)"},
                                            {0}},
    .parser = parse,
    .args_doc = "BEFORE AFTER",
    .doc = "Show what grew and what shrank, and whether each change is beyond sampling noise. The "
           "formats are text (default), markdown, folded, svg and html.\v"
           "Examples:\n"
           "  sampler diff old.pb.gz new.pb.gz\n"
           "  sampler diff old.pb.gz new.pb.gz -o change.html",
    .children = (const struct argp_child[]){{&output_argp}, {0}},
};

static int run(int argc, char **argv)
{
    SCOPED(output_guard) struct output *output = output_create("text");
    struct arguments arguments = {output};
    if (argp_parse(&ARGP, argc, argv, 0, NULL, &arguments) != 0)
        return STATUS_USAGE;

    struct error err;
    SCOPED(input_clear) struct input before = {0}, after = {0};
    if (!output_check(output, PROFILE_OTHER, output_path(output), &err) ||
        !input_read(output, &arguments.paths[0], 1, &before, &err) ||
        !input_read(output, &arguments.paths[1], 1, &after, &err) ||
        !compare_check(before.selection.measure, after.selection.measure, arguments.basis, &err))
        return message_error(&err);
    if (before.profile->samples->len == 0 || after.profile->samples->len == 0)
        warning_add("%s is empty", read_name(arguments.paths[before.profile->samples->len > 0]));
    g_autofree char *title =
        g_strconcat(read_name(arguments.paths[0]), " to ", read_name(arguments.paths[1]), NULL);
    struct document document = {after.selection.measure, before.selection.measure, arguments.basis,
                                .title = title};
    if (!output_write_document(output, document, output_path(output), &err))
        return message_error(&err);
    return STATUS_DONE;
}

static const struct command command = {"diff", "BEFORE AFTER", "Show what grew and what shrank", 60,
                                       run};
REGISTER_COMMAND(command);
