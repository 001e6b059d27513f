#include "analysis/budget.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/message.h"
#include "formats/findings.h"
#include "formats/read.h"

#include <string.h>

enum {
    OPTION_MIN_SAMPLES = 0x100,
    OPTION_EXPECT,
    OPTION_FORBID,
    OPTION_MAX_SHARE,
    OPTION_MAX_TOTAL,
    OPTION_MAX_GROWTH,
    OPTION_BASELINE,
};

struct rule {
    int option;
    char *text;
    struct patterns *pattern;
    double limit;
};

struct arguments {
    struct output *output;
    char *path, *baseline;
    GArray *rules;
};

static const struct argp_option OPTIONS[] = {
    {.doc = "Rules, each of which may be repeated:", .group = 1},
    {"min-samples", OPTION_MIN_SAMPLES, "N", 0, "Fail if fewer samples were taken"},
    {"expect", OPTION_EXPECT, "REGEX", 0, "Fail if no frame matches"},
    {"forbid", OPTION_FORBID, "REGEX", 0, "Fail if a frame matches"},
    {"max-share", OPTION_MAX_SHARE, "REGEX=PERCENT", 0,
     "Fail if stacks through matching frames take a larger share"},
    {"max-total", OPTION_MAX_TOTAL, "AMOUNT", 0,
     "Fail if the total is larger: 2s, 10M, or 120% of the baseline's"},
    {"max-growth", OPTION_MAX_GROWTH, "POINTS", 0,
     "Fail if a function with its callees grew by more since the baseline, both as a share and as "
     "an amount, and beyond sampling noise"},
    {"baseline", OPTION_BASELINE, "FILE", 0, "The profile to compare with"},
    {0},
};

static void rule_clear(void *data)
{
    struct rule *rule = data;
    g_free(rule->text);
    patterns_destroy(rule->pattern);
}

static double parse_percent(const struct argp_state *state, const char *option, const char *text)
{
    g_autofree char *number = g_strndup(text, strlen(text) - (g_str_has_suffix(text, "%") ? 1 : 0));
    return argument_number(state, option, number, 0, 100);
}

static void parse_rule(const struct argp_state *state, struct rule *rule)
{
    if (rule->option == OPTION_MIN_SAMPLES)
        rule->limit = argument_number(state, "--min-samples", rule->text, 0, 1e15);
    if (rule->option == OPTION_MAX_GROWTH)
        rule->limit = parse_percent(state, "--max-growth", rule->text);
    if (rule->option == OPTION_MAX_TOTAL && !budget_is_valid(rule->text))
        argp_error(state, "--max-total needs an amount such as 2s, 10M, 5000 or 120%%, not '%s'",
                   text_printable(rule->text));
    if (rule->option == OPTION_MAX_SHARE) {
        char *equals = strrchr(rule->text, '='); // The last: `operator=` is a name.
        if (!equals) {
            argp_error(state, "--max-share needs REGEX=PERCENT, such as 'parse_.*=20', not '%s'",
                       text_printable(rule->text));
            return;
        }
        rule->limit = parse_percent(state, "--max-share", equals + 1);
        *equals = '\0';
    }
    if (rule->option == OPTION_EXPECT || rule->option == OPTION_FORBID ||
        rule->option == OPTION_MAX_SHARE)
        output_parse_pattern(state, &rule->pattern, rule->text);
}

static void check_arguments(const struct argp_state *state, const struct arguments *arguments)
{
    if (state->arg_num != 1)
        argp_error(state, "give one profile to check; `sampler report` merges more");
    input_check_paths(state, (char *[]){arguments->path, arguments->baseline}, 2);
    const struct format *format = output_format(arguments->output);
    if (format->write != text_write && format->write != markdown_write)
        argp_error(state, "a check is written as text or markdown, not as %s", format->name);
    for (uint32_t i = 0; i < arguments->rules->len && !arguments->baseline; i++) {
        const struct rule *rule = &g_array_index(arguments->rules, struct rule, i);
        if (rule->option == OPTION_MAX_GROWTH)
            argp_error(state, "--max-growth needs a --baseline to compare with");
        if (rule->option == OPTION_MAX_TOTAL && budget_is_relative(rule->text))
            argp_error(state, "--max-total %s needs a --baseline to compare with", rule->text);
    }
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = arguments->output;
        return 0;
    case OPTION_MIN_SAMPLES ... OPTION_MAX_GROWTH:
        g_array_append_vals(arguments->rules, &(struct rule){key, g_strdup(argument)}, 1);
        parse_rule(state, &g_array_index(arguments->rules, struct rule, arguments->rules->len - 1));
        return 0;
    case OPTION_BASELINE:
        if (arguments->baseline)
            argp_error(state, "give one --baseline; `sampler report` merges more");
        arguments->baseline = argument;
        return 0;
    case ARGP_KEY_ARG:
        arguments->path = argument;
        return 0;
    case ARGP_KEY_END:
        check_arguments(state, arguments);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp ARGP = {
    .options = OPTIONS,
    .parser = parse,
    .args_doc = "FILE",
    .doc =
        "Pass or fail a profile against rules, for CI. An empty profile always fails. The formats "
        "are text (default) and markdown.\v"
        "Exit status: 0 passed; 3 a rule failed; 1 too few samples to tell, or an error.\n\n"
        "Examples:\n"
        "  sampler check smoke.pb.gz --expect main --max-share 'parse_.*=20'\n"
        "  sampler check new.pb.gz --baseline old.pb.gz --max-growth 5",
    .children = (const struct argp_child[]){{&output_argp}, {0}},
};

/** Returns NULL if the rule cannot apply. `both` is NULL when there is no baseline. */
static struct finding *apply_rule(const struct rule *rule, const struct view *view,
                                  const struct view *both, struct error *err)
{
    struct measure measure = view->column[0],
                   baseline = both ? both->column[COLUMN_BEFORE] : measure;
    int64_t budget;
    switch (rule->option) {
    case OPTION_MIN_SAMPLES:
        return rule_min_samples(view, (int64_t)rule->limit);
    case OPTION_EXPECT:
        return rule_expect(view, rule->pattern, rule->text);
    case OPTION_FORBID:
        return rule_forbid(view, rule->pattern, rule->text);
    case OPTION_MAX_SHARE:
        return rule_max_share(view, rule->pattern, rule->text, rule->limit);
    case OPTION_MAX_TOTAL:
        return budget_resolve(rule->text, measure, baseline, &budget, err)
                   ? rule_max_total(view, budget, rule->text)
                   : NULL;
    default:
        return compare_check(baseline, measure, COMPARE_AMOUNTS, err)
                   ? rule_max_growth(both, rule->limit)
                   : NULL;
    }
}

static bool apply_rules(const struct arguments *arguments, GPtrArray *findings, struct error *err)
{
    SCOPED(input_clear) struct input input = {0}, baseline = {0};
    if (!input_read(arguments->output, &arguments->path, 1, &input, err))
        return false;
    struct measure measure = input.selection.measure;
    if (arguments->baseline &&
        (!input_read(arguments->output, &arguments->baseline, 1, &baseline, err) ||
         !compare_check(baseline.selection.measure, measure, COMPARE_USUAL, err)))
        return false;
    struct view_options shown = output_shown(arguments->output);
    SCOPED(view_guard) struct view *view = view_create(&shown, &measure, 1);
    SCOPED(view_guard)
    struct view *both =
        baseline.profile ? rule_baseline_view(shown, baseline.selection.measure, measure) : NULL;

    g_ptr_array_add(findings, rule_not_empty(view));
    if (both)
        g_ptr_array_add(findings, rule_total_change(both));
    for (uint32_t i = 0; i < arguments->rules->len; i++) {
        struct finding *finding =
            apply_rule(&g_array_index(arguments->rules, struct rule, i), view, both, err);
        if (!finding)
            return false;
        g_ptr_array_add(findings, finding);
    }
    return true;
}

struct result {
    const struct arguments *arguments;
    const GPtrArray *findings;
};

static void write_result(const void *content, FILE *stream)
{
    const struct result *result = content;
    bool is_text = output_format(result->arguments->output)->write == text_write;
    findings_write(result->findings, read_name(result->arguments->path),
                   is_text ? SHEET_TEXT : SHEET_MARKDOWN, stream);
}

static int run(int argc, char **argv)
{
    SCOPED(output_guard) struct output *output = output_create("text");
    g_autoptr(GArray) rules = g_array_new(false, false, sizeof(struct rule));
    g_array_set_clear_func(rules, rule_clear);
    struct arguments arguments = {output, .rules = rules};
    if (argp_parse(&ARGP, argc, argv, 0, NULL, &arguments) != 0)
        return STATUS_USAGE;

    struct error err;
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_destroy);
    if (!apply_rules(&arguments, findings, &err) ||
        !destination_write(output_path(output), write_result,
                           &(struct result){&arguments, findings}, &err))
        return message_error(&err);
    enum verdict verdict = findings_verdict(findings);
    if (verdict == VERDICT_UNSURE) {
        fail(&err, 0, "record for longer, or at a higher --rate",
             "there are too few samples to tell");
        return message_error(&err);
    }
    return verdict == VERDICT_FAIL ? STATUS_RULE_FAILED : STATUS_DONE;
}

static const struct command command = {"check", "FILE",
                                       "Pass or fail a profile against rules, for CI", 70, run};
REGISTER_COMMAND(command);
