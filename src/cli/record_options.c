#include "cli/record_options.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/file_pattern.h"

#include <string.h>

enum {
    OPTION_MAX_OVERHEAD = 0x400,
    OPTION_SAMPLE_BYTES,
    OPTION_TRUST_SECCOMP,
    OPTION_EVERY,
    OPTION_LABEL,
    OPTION_STATS,
};

#define SHORTEST_WINDOW (100 * MILLISECOND)

static const struct argp_option SAMPLING_OPTIONS[] = {
    {.doc = "Sampling:", .group = 10},
    {"mode", 'm', "MODE", 0, "cpu (default), wall or heap"},
    {"rate", 'r', "HZ", 0, "Samples a second for each thread (default 99)"},
    {"subprocesses", 's', NULL, 0, "Follow descendants, present and future"},
    {"max-overhead", OPTION_MAX_OVERHEAD, "PERCENT", 0,
     "The most of a thread's time that pauses may take; the rate gives way (default 5)"},
    {"sample-bytes", OPTION_SAMPLE_BYTES, "SIZE", 0,
     "Heap: mean bytes between samples, such as 512K; 1 records all (default auto)"},
    {"trust-seccomp", OPTION_TRUST_SECCOMP, NULL, 0,
     "Heap: inject system calls although the target's seccomp filter cannot be checked"},
    {0},
};

static const struct argp_option RECORD_OPTIONS[] = {
    {.doc = "Recording:", .group = 11},
    {"duration", 'd', "TIME", 0,
     "Stop after this long: 10, 2.5, 500ms, 2m (default: when the target ends, or on Ctrl-C)"},
    {"every", OPTION_EVERY, "TIME", 0,
     "Write a profile this often, and on SIGUSR1. -o needs %n (sequence) or %t (UTC time), and "
     "takes %p (PID)"},
    {"label", OPTION_LABEL, "KEY=VALUE", 0, "A label for pprof output"},
    {"stats", OPTION_STATS, "FILE", 0, "Write the summary as JSON"},
    {"quiet", 'q', NULL, 0, "No progress or summary; warnings still show"},
    {0},
};

static enum profile_kind parse_mode(const struct argp_state *state, const char *text)
{
    static const char *const modes[] = {
        [PROFILE_CPU] = "cpu", [PROFILE_WALL] = "wall", [PROFILE_HEAP] = "heap"};
    for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
        if (strcmp(text, modes[mode]) == 0)
            return (enum profile_kind)mode;
    }
    argp_error(state, "'%s' is not a mode: choose cpu, wall or heap", text_printable(text));
    return PROFILE_CPU;
}

static int64_t parse_sample_bytes(const struct argp_state *state, const char *text)
{
    int64_t bytes = 0;
    if (strcmp(text, "auto") != 0 &&
        (!quantity_parse_bytes(text, &bytes) || bytes < 1 || bytes > 1 << 30))
        argp_error(state,
                   "--sample-bytes needs auto or a size from 1 to 1G, such as 512K, not '%s'",
                   text_printable(text));
    return bytes;
}

static error_t parse_sampling(int key, char *argument, struct argp_state *state)
{
    struct recording_options *options = state->input;
    switch (key) {
    case 'm':
        options->mode = parse_mode(state, argument);
        break;
    case 'r':
        options->rate = argument_number(state, "--rate", argument, 0.01, 1e6);
        break;
    case 's':
        options->subprocesses = true;
        break;
    case OPTION_MAX_OVERHEAD: {
        g_autofree char *number =
            g_strndup(argument, strlen(argument) - (size_t)g_str_has_suffix(argument, "%"));
        options->max_overhead = argument_number(state, "--max-overhead", number, 0.001, 100) / 100;
        break;
    }
    case OPTION_SAMPLE_BYTES:
        options->sample_bytes = parse_sample_bytes(state, argument);
        break;
    case OPTION_TRUST_SECCOMP:
        options->trust_seccomp = true;
        break;
    case ARGP_KEY_END:
        if (options->sample_bytes && options->mode != PROFILE_HEAP)
            argp_error(state, "--sample-bytes is for the heap: add --mode heap");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp sampling_argp = {SAMPLING_OPTIONS, parse_sampling};

static void add_label(const struct argp_state *state, char ***labels, const char *pair)
{
    static const char *const own[] = {LABEL_PID, LABEL_PROCESS, LABEL_THREAD, LABEL_STATE, NULL};
    size_t key_length = strcspn(pair, "=");
    if (key_length == 0 || !pair[key_length])
        argp_error(state, "--label needs KEY=VALUE, not '%s'", text_printable(pair));
    g_autofree char *key = g_strndup(pair, key_length);
    bool is_taken = g_strv_contains(own, key);
    for (char **other = *labels; other && *other; other++)
        is_taken |= strncmp(*other, pair, key_length + 1) == 0;
    if (is_taken)
        argp_error(state, "the label '%s' has a value already: choose another key",
                   text_printable(key));
    argument_append(labels, pair);
}

void record_options_join(const struct argp_state *state, struct recording_options *recording,
                         const struct output *output)
{
    if (output_shown(output).states && recording->mode != PROFILE_WALL)
        argp_error(state, "--states tells what threads were doing over wall time: add --mode wall");
    recording->naming = output_naming(output);
}

static void check_together(const struct argp_state *state, struct record_options *options)
{
    const char *path = output_path(options->output);
    if (options->every && !(path && file_pattern_varies(path)))
        argp_error(state, "--every writes many files: put %%n or %%t in the name given to -o, as "
                          "in -o cpu-%%n.pb.gz");
    if (options->every && options->every < SHORTEST_WINDOW)
        argp_error(state, "--every needs a time of at least 100ms");
    record_options_join(state, &options->recording, options->output);
}

static error_t parse_record(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->recording;
        state->child_inputs[1] = options->output;
        break;
    case 'd':
        options->recording.duration = argument_time(state, "--duration", argument);
        break;
    case OPTION_EVERY:
        options->every = argument_time(state, "--every", argument);
        break;
    case OPTION_LABEL:
        add_label(state, &options->recording.labels, argument);
        break;
    case OPTION_STATS:
        options->stats_path = argument;
        break;
    case 'q':
        options->quiet = true;
        break;
    case ARGP_KEY_SUCCESS:
        check_together(state, options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp record_argp = {
    RECORD_OPTIONS, parse_record,
    .children = (const struct argp_child[]){{&sampling_argp}, {&output_argp}, {0}}};

struct record_options record_options_make(void)
{
    return (struct record_options){recording_default_options(), output_create("folded")};
}

void record_options_clear(struct record_options *options)
{
    output_destroy(options->output);
    g_strfreev(options->recording.labels);
}
