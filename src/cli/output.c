#include "cli/output.h"

#include "base/text.h"
#include "base/warning.h"
#include "cli/arguments.h"
#include "cli/destination.h"

#include <string.h>
#include <unistd.h>

#define FORMAT_NAMES "folded, pprof, html, svg, speedscope, text or markdown"

// As many functions as fit on a screen, with the heading.
enum {
    TERMINAL_ROWS = 30
};

struct output {
    const char *path, *value; // From argv.
    const struct format *format, *default_format;
    int64_t row_limit; // Negative until it is given.
    struct view_options shown;
    struct filter filter;
    struct symbolizer_options naming;
};

enum {
    OPTION_VALUE = 0x500,
    OPTION_STATES,
    OPTION_LINES,
    OPTION_FULL_NAMES,
    OPTION_ANNOTATE,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_HIDE,
    OPTION_DEBUG_DIR,
    OPTION_SYSROOT,
    OPTION_LIMIT,
};

static const struct argp_option SELECTION_OPTIONS[] = {
    {.doc = "Stacks and names:", .group = 21},
    {"value", OPTION_VALUE, "NAME", 0,
     "The value to show. Heap: inuse_space (default), inuse_objects, alloc_space or alloc_objects"},
    {"threads", 't', NULL, 0, "Add a root frame for the thread's name"},
    {"states", OPTION_STATES, NULL, 0, "Wall: add a leaf frame for what the thread was doing"},
    {"lines", OPTION_LINES, NULL, 0, "Add file:line to frames"},
    {"full-names", OPTION_FULL_NAMES, NULL, 0,
     "Keep parameter lists, compiler suffixes and JIT tier marks"},
    {"annotate", OPTION_ANNOTATE, NULL, 0,
     "Suffix JIT frames with _[j] and inlined ones with _[i]"},
    {"focus", OPTION_FOCUS, "REGEX", 0, "Keep only the stacks with a frame that matches"},
    {"ignore", OPTION_IGNORE, "REGEX", 0, "Drop the stacks with a frame that matches"},
    {"hide", OPTION_HIDE, "REGEX", 0, "Remove the frames that match"},
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Also look here for debug files, by build id"},
    {"sysroot", OPTION_SYSROOT, "DIR", 0, "Also look for binaries and debug files under this root"},
    {0},
};

static const struct argp_option DESTINATION_OPTIONS[] = {
    {.doc = "Output:", .group = 20},
    {"output", 'o', "FILE", 0,
     "Write here instead of stdout. The extension picks the format: .folded, .pb.gz, .pprof, "
     ".html, .svg, .json, .txt or .md"},
    {"format", 'f', "NAME", 0, FORMAT_NAMES},
    {"limit", OPTION_LIMIT, "N", 0,
     "Show this many functions in a table, or all for 0. Default: 30 on a terminal, else all"},
    {0},
};

static void add_folder(char ***folders, const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        warning_add("%s is not a folder, so no names will come from it", path);
    argument_append(folders, path);
}

static error_t parse_selection(int key, char *argument, struct argp_state *state)
{
    struct output *output = state->input;
    switch (key) {
    case OPTION_VALUE:
        output->value = argument;
        break;
    case 't':
        output->shown.threads = true;
        break;
    case OPTION_STATES:
        output->shown.states = true;
        break;
    case OPTION_LINES:
        output->shown.lines = true;
        break;
    case OPTION_FULL_NAMES:
        output->naming.full_names = true;
        break;
    case OPTION_ANNOTATE:
        output->shown.annotate = true;
        break;
    case OPTION_FOCUS:
        output_parse_pattern(state, &output->filter.focus, argument);
        break;
    case OPTION_IGNORE:
        output_parse_pattern(state, &output->filter.ignore, argument);
        break;
    case OPTION_HIDE:
        output_parse_pattern(state, &output->filter.hide, argument);
        break;
    case OPTION_DEBUG_DIR:
        add_folder(&output->naming.debug_dirs, argument);
        break;
    case OPTION_SYSROOT:
        add_folder(&output->naming.sysroots, argument);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/** Any other name gets the default format, but these promise what the file would not be. */
static void refuse_foreign_extension(const struct argp_state *state, const char *path)
{
    if (g_regex_match_simple("\\.(png|jpe?g|gif|webp|pdf|ps|dot|[ct]sv|xlsx?|xml|ya?ml|zip|tar|tgz|"
                             "xz|bz2|zst|jfr|cpuprofile)$",
                             path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        argp_error(state,
                   "there is no %s format: end the name in .svg for a picture, .html to explore, "
                   ".txt for a table or .pb.gz to keep everything, or give -f",
                   strrchr(path, '.'));
}

static error_t parse_destination(int key, char *argument, struct argp_state *state)
{
    struct output *output = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = output;
        break;
    case 'o':
        output->path = strcmp(argument, "-") == 0 ? NULL : argument;
        break;
    case ARGP_KEY_END:
        if (output->path && !output->format)
            refuse_foreign_extension(state, output->path);
        break;
    case OPTION_LIMIT:
        output->row_limit = (int64_t)argument_number(state, "--limit", argument, 0, UINT32_MAX);
        break;
    case 'f':
        output->format = format_named(argument);
        if (!output->format)
            argp_error(state, "'%s' is not a format: choose " FORMAT_NAMES,
                       text_printable(argument));
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp selection_argp = {SELECTION_OPTIONS, parse_selection};
const struct argp output_argp = {DESTINATION_OPTIONS, parse_destination,
                                 .children = (const struct argp_child[]){{&selection_argp}, {0}}};

void output_parse_pattern(const struct argp_state *state, struct patterns **patterns,
                          const char *text)
{
    struct error err;
    if (!patterns_add(patterns, text, &err))
        argp_error(state, "%s: %s", text_printable(err.cause), err.remedy);
}

struct output *output_create(const char *default_format)
{
    struct output *output = g_new0(struct output, 1);
    output->default_format = format_named(default_format);
    output->row_limit = -1;
    return output;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    filter_clear(&output->filter);
    g_strfreev(output->naming.debug_dirs);
    g_strfreev(output->naming.sysroots);
    g_free(output);
}

const char *output_path(const struct output *output)
{
    return output->path;
}

const struct format *output_format(const struct output *output)
{
    const struct format *format = output->format;
    if (!format && output->path)
        format = format_of_path(output->path);
    return format ? format : output->default_format;
}

const char *output_extension(const struct output *output)
{
    return output_format(output)->extensions[0];
}

const struct filter *output_filter(const struct output *output)
{
    return &output->filter;
}

struct view_options output_shown(const struct output *output)
{
    return output->shown;
}

struct symbolizer_options output_naming(const struct output *output)
{
    struct symbolizer_options naming = output->naming;
    naming.lines = output->shown.lines || output_format(output)->keeps_files;
    return naming;
}

bool output_replaces(const char *path)
{
    return destination_is_replaced(path);
}

bool output_check(const struct output *output, enum profile_kind kind, const char *path,
                  struct error *err)
{
    SCOPED(profile_guard) struct profile *model = profile_create(kind);
    struct measure measure;
    if (path && g_str_has_suffix(path, ".gz") && !output_format(output)->is_binary)
        warning_add("%s will be plain %s, not gzip\nname it NAME.pb.gz for pprof, or pipe to gzip",
                    path, output_format(output)->name);
    return (kind == PROFILE_OTHER || measure_find(model, output->value, &measure, err)) &&
           destination_check(path, output_format(output)->is_binary, err);
}

static void warn_of_missing_label(const struct profile *profile, const char *key, const char *text)
{
    for (uint32_t id = 0; id < profile->label_sets->len; id++) {
        if (profile_label_value(profile, id, key))
            return;
    }
    if (profile->samples->len > 0)
        warning_add("%s", text);
}

bool output_select(const struct output *output, const struct profile *profile,
                   struct selection *selection, struct error *err)
{
    if (!measure_find(profile, output->value, &selection->measure, err))
        return false;
    if (output->shown.threads)
        warn_of_missing_label(profile, LABEL_THREAD,
                              "--threads adds nothing: the profile names no threads");
    if (output->shown.states)
        warn_of_missing_label(
            profile, LABEL_STATE,
            "--states adds nothing: states are recorded by --mode wall, and saved as pprof");
    selection->filtered = filter_apply(&output->filter, selection->measure, &output->shown);
    if (selection->filtered)
        selection->measure.profile = selection->filtered;
    return true;
}

void selection_clear(struct selection *selection)
{
    g_clear_pointer(&selection->filtered, profile_destroy);
}

struct job {
    const struct format *format;
    const struct document *document;
};

static void fill(const void *content, FILE *stream)
{
    const struct job *job = content;
    job->format->write(job->document, stream);
}

static void warn_of_negative_amounts(struct measure measure)
{
    for (uint32_t id = 0; id < measure.profile->samples->len; id++) {
        if (profile_sample_at(measure.profile, id)->value[measure.value] < 0) {
            warning_add("amounts below zero are left out, as this format cannot show them\n"
                        "-f text and -f pprof keep them");
            return;
        }
    }
}

bool output_write_document(const struct output *output, struct document document, const char *path,
                           struct error *err)
{
    document.shown = output->shown;
    if (output->row_limit >= 0)
        document.row_limit = (uint32_t)output->row_limit;
    else if (!path && isatty(STDOUT_FILENO))
        document.row_limit = TERMINAL_ROWS;
    if (!output_format(output)->keeps_negative)
        warn_of_negative_amounts(document.measure);
    return destination_write(path, fill, &(struct job){output_format(output), &document}, err);
}

bool output_write(const struct output *output, const struct profile *profile, const char *path,
                  struct error *err)
{
    SCOPED(selection_clear) struct selection selection = {0};
    if (!output_select(output, profile, &selection, err))
        return false;
    return output_write_document(output, (struct document){.measure = selection.measure}, path,
                                 err);
}
