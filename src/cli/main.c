#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The linker gathers what REGISTER_COMMAND declares between these two.
extern const struct command *const __start_sampler_commands[] __attribute__((weak));
extern const struct command *const __stop_sampler_commands[] __attribute__((weak));

const char *argp_program_version = "sampler " SAMPLER_VERSION;

struct choice {
    const struct command *command;
    int index; // Of its name in argv.
};

static int compare_ranks(const void *left, const void *right)
{
    return ((const struct command *)left)->rank - ((const struct command *)right)->rank;
}

static GSList *list_commands(void)
{
    GSList *commands = NULL;
    for (const struct command *const *entry = __start_sampler_commands;
         entry < __stop_sampler_commands; entry++)
        commands = g_slist_insert_sorted(commands, (void *)(uintptr_t)*entry, compare_ranks);
    return commands;
}

static error_t parse_command(int key, char *argument, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr,
                        (ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK) | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    g_autoptr(GSList) commands = list_commands();
    for (GSList *link = commands; link; link = link->next) {
        const struct command *command = link->data;
        if (strcmp(command->name, argument) == 0)
            *choice = (struct choice){command, state->next - 1};
    }
    if (!choice->command)
        argp_error(
            state,
            "'%s' is not a command; to profile a process: sampler attach PID -d 10 -o cpu.html",
            text_printable(argument));
    state->next = state->argc;
    return 0;
}

static char *describe_commands(void)
{
    GString *text = g_string_new("A sampling profiler that needs only ptrace.\n\nCommands:\n");
    g_autoptr(GSList) commands = list_commands();
    for (GSList *link = commands; link; link = link->next) {
        const struct command *command = link->data;
        g_autofree char *usage = g_strjoin(" ", command->name, command->arguments, NULL);
        g_string_append_printf(text, "  %-20s %s\n", usage, command->job);
    }
    g_string_append(text, "\v`sampler COMMAND --help` lists a command's options. To begin:\n"
                          "  sampler attach PID -d 10 -o cpu.html");
    return g_string_free(text, false);
}

int main(int argc, char **argv)
{
    argp_err_exit_status = STATUS_USAGE;
    g_autofree char *overview = describe_commands();
    const struct argp argp = {
        .parser = parse_command, .args_doc = "COMMAND [ARGUMENT...]", .doc = overview};
    struct choice choice = {0};
    if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &choice) != 0 || !choice.command)
        return STATUS_USAGE;

    g_autofree char *invocation = g_strconcat("sampler ", choice.command->name, NULL);
    argv[choice.index] = invocation;
    int status = choice.command->run(argc - choice.index, argv + choice.index);
    message_warnings();
    return status;
}
