#include "analysis/compare.h"
#include "analysis/finding.h"
#include "base/warning.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FUNCTIONS_BLAMED = 10
};

// The chance that an unchanged program fails.
static const double FALSE_ALARM_RISK = 0.003;
// The amount only confirms what the share has shown, so it is held to less: one chance in 100.
static const double AMOUNT_THRESHOLD = 2.33;
// A pass means little unless a growth of twice the limit would have shown. That takes about this
// many deviations, and no limit is taken to be finer than this many points.
static const double USUAL_THRESHOLD = 3;
static const double FINEST_LIMIT = 0.5;

struct view *rule_baseline_view(struct view_options options, struct measure baseline,
                                struct measure measure)
{
    options.no_unsampled = true;
    return compare_view(options, baseline, measure);
}

struct finding *rule_total_change(const struct view *view)
{
    g_autofree char *totals = compare_describe_totals(view);
    return finding_create(VERDICT_NOTE, g_strdup("--baseline"), "%s", totals);
}

static bool is_pooled(const struct view *view, uint32_t frame)
{
    return g_str_has_suffix(view_frame_at(view, frame)->name, POOLED_OFFSET);
}

static const struct function_change *change_at(const GArray *functions, uint32_t frame)
{
    return &g_array_index(functions, struct function_change, frame);
}

/**
 * Marks the frames that may grow, to g_free: those that are no function, and those that bear the
 * name of a file or a program, when one such name has taken the place of another.
 */
static bool *find_excused(const struct view *view, const GArray *functions)
{
    g_autofree bool *names_file = g_new0(bool, functions->len);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        uint32_t root = view_row_at(view, i)->frame[0]; // In folded stacks, perhaps a process.
        names_file[root] = change_at(functions, root)->after.self.amount == 0 &&
                           change_at(functions, root)->before.self.amount == 0;
    }
    bool one_is_gone = false;
    for (uint32_t id = 0; id < functions->len; id++) {
        names_file[id] |= is_pooled(view, id);
        one_is_gone |= names_file[id] && change_at(functions, id)->after.total.amount == 0;
    }
    bool *excused = g_new(bool, functions->len);
    for (uint32_t id = 0; id < functions->len; id++) {
        const struct view_frame *frame = view_frame_at(view, id);
        excused[id] =
            frame->kind == FRAME_KIND_GROUP || strcmp(frame->name, FRAME_TRUNCATED) == 0 ||
            (one_is_gone && names_file[id] && change_at(functions, id)->before.total.amount == 0);
    }
    return excused;
}

/** The growth of the amount, in points of the baseline's total. */
static struct change amount_growth(const struct view *view, const struct function_change *function,
                                   double total_ratio)
{
    double size = view_percent(view, COLUMN_AFTER, function->after.total.amount) * total_ratio -
                  view_percent(view, COLUMN_BEFORE, function->before.total.amount);
    // Time totals are read from a clock, so only their split is uncertain.
    if (view->column[COLUMN_AFTER].profile->kind != PROFILE_HEAP)
        return (struct change){size, function->total.deviation * sqrt(fabs(total_ratio))};
    struct change bytes =
        compare_cells(view, COMPARE_AMOUNTS, function->before.total, function->after.total);
    return (struct change){size, 100 * bytes.deviation / (double)view->total[COLUMN_BEFORE].amount};
}

static bool exceeds(struct change change, double points, double threshold)
{
    // Without the margin, rounding would fail a growth of exactly the limit.
    return change.size > points + 1e-9 && change.size > threshold * change.deviation;
}

struct survey {
    GArray *grown; // Of struct function_change.
    double threshold, largest_growth;
    unsigned share_only; // Functions whose share grew, but not their amount.
};

static void survey_clear(struct survey *survey)
{
    g_array_unref(survey->grown);
}

static struct survey survey_growth(const struct view *view, double points)
{
    g_autoptr(GArray) functions = compare_functions(view, COMPARE_SHARES);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct change));
    for (uint32_t frame = 0; frame < functions->len; frame++)
        g_array_append_vals(changes, &change_at(functions, frame)->total, 1);
    struct survey survey = {g_array_new(false, false, sizeof(struct function_change)),
                            compare_threshold(changes, points, FALSE_ALARM_RISK)};
    g_autofree bool *excused = find_excused(view, functions);
    double total_ratio = (double)measure_total(view->column[COLUMN_AFTER]) /
                         fmax((double)measure_total(view->column[COLUMN_BEFORE]), 1);
    for (uint32_t frame = 0; frame < functions->len; frame++) {
        const struct function_change *function = change_at(functions, frame);
        if (excused[frame])
            continue;
        survey.largest_growth = fmax(survey.largest_growth, function->total.size);
        if (!exceeds(function->total, points, survey.threshold))
            continue;
        if (exceeds(amount_growth(view, function, total_ratio), points, AMOUNT_THRESHOLD))
            g_array_append_vals(survey.grown, function, 1);
        else
            survey.share_only++;
    }
    return survey;
}

// Callers grow along with the function at fault, which is the one that grew itself.
static int compare_guilt(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    return COMPARE(b->total.size + fmax(b->self.size, 0), a->total.size + fmax(a->self.size, 0));
}

static struct finding *blame_growth(const struct view *view, GArray *grown, char *rule)
{
    g_array_sort(grown, compare_guilt);
    struct finding *finding =
        finding_create(VERDICT_FAIL, rule,
                       "%u function%s grew by more, in share and in amount, beyond sampling noise",
                       grown->len, grown->len == 1 ? "" : "s");
    g_autofree bool *guilty = g_new0(bool, view->frames->len);
    for (uint32_t i = 0; i < MIN(grown->len, FUNCTIONS_BLAMED); i++) {
        const struct function_change *function = &g_array_index(grown, struct function_change, i);
        guilty[function->after.frame] = true;
        g_autofree char *growth =
            finding_growth_text(view, function->before.total.amount, function->after.total.amount);
        finding_add_culprit(finding->functions,
                            g_strdup_printf("%+.1f points, %s", function->total.size, growth),
                            g_strdup(view_frame_at(view, function->after.frame)->name));
    }
    finding_blame_stacks(finding, view, guilty);
    return finding;
}

static void warn_of_pooled_code(const struct view *view, double points)
{
    int64_t pooled = 0;
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        if (is_pooled(view, row->frame[row->depth - 1]))
            pooled += row->cell[COLUMN_AFTER].amount;
    }
    double share = view_percent(view, COLUMN_AFTER, pooled);
    if (share > points)
        warning_add(
            "%.0f%% is in code without names, which --max-growth compares only file by file\n"
            "--debug-dir names it from the debug files of both builds",
            share);
}

struct finding *rule_max_growth(const struct view *view, double points)
{
    char *rule = g_strdup_printf("--max-growth %g", points);
    if (view->total[COLUMN_BEFORE].amount <= 0)
        return finding_create(VERDICT_UNSURE, rule,
                              "too few samples to tell: the baseline is empty");
    if (view->total[COLUMN_AFTER].amount <= 0 &&
        view->column[COLUMN_AFTER].profile->kind != PROFILE_HEAP)
        return finding_create(VERDICT_UNSURE, rule,
                              "too few samples to tell: the profile is empty");
    warn_of_pooled_code(view, points);
    SCOPED(survey_clear) struct survey survey = survey_growth(view, points);
    if (survey.grown->len > 0)
        return blame_growth(view, survey.grown, rule);

    double noise = USUAL_THRESHOLD * compare_worst_deviation(view);
    double shortfall = pow(noise / (2 * fmax(points, FINEST_LIMIT)), 2);
    int64_t before = measure_samples(view->column[COLUMN_BEFORE]);
    int64_t after = measure_samples(view->column[COLUMN_AFTER]);
    if (shortfall > 1)
        return finding_create(VERDICT_UNSURE, rule,
                              "too few samples to tell: with %" PRId64 " before and %" PRId64
                              " after, noise reaches %.1f points; take %.0f times as many",
                              before, after, noise, ceil(shortfall));
    return finding_create(VERDICT_PASS, rule,
                          "the largest growth in share is %.1f points, and noise reaches %.1f%s",
                          survey.largest_growth, noise,
                          survey.share_only ? "; shares rose, but their amounts did not" : "");
}
