#include "analysis/finding.h"
#include "base/warning.h"

#include <inttypes.h>
#include <math.h>

// A share is judged unless its 95% interval reaches far into the other side of the limit:
// to twice or half the limit, and by more than this many points.
static const double SHARE_SLACK = 5;
static const double Z_95 = 1.96;

/** A heap profile in which all was freed has still seen something. */
static struct measure everything_seen(const struct view *view)
{
    struct measure measure = view->column[0];
    if (measure.profile->kind == PROFILE_HEAP)
        measure.value = VALUE_ALLOC_OBJECTS;
    return measure;
}

static enum verdict pass_if(bool holds)
{
    return holds ? VERDICT_PASS : VERDICT_FAIL;
}

struct finding *rule_not_empty(const struct view *view)
{
    bool is_empty = measure_samples(everything_seen(view)) == 0 &&
                    (view->rows->len == 0 || view->column[0].profile->kind == PROFILE_CPU);
    g_autofree char *description = measure_describe(view->column[0]);
    return finding_create(pass_if(!is_empty), g_strdup("not empty"), "%s",
                          is_empty ? "the profile is empty" : description);
}

struct finding *rule_min_samples(const struct view *view, int64_t least)
{
    int64_t samples = measure_samples(everything_seen(view));
    const struct profile *profile = view->column[0].profile;
    return finding_create(
        pass_if(samples >= least), g_strdup_printf("--min-samples %" PRId64, least),
        "%s%" PRId64 " samples",
        profile->kind == PROFILE_HEAP && view->total[0].variance > 0 ? "about " : "", samples);
}

struct matches {
    bool *frames;
    uint32_t stack_count;
    int64_t amount;
    char *found;
};

static void matches_clear(struct matches *matches)
{
    g_free(matches->frames);
    g_free(matches->found);
}

static struct matches find_matches(const struct view *view, const struct patterns *pattern)
{
    struct matches matches = {g_new(bool, view->frames->len)};
    for (uint32_t id = 0; id < view->frames->len; id++)
        matches.frames[id] = patterns_match(pattern, view_frame_at(view, id)->name);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        if (finding_marked_level(row, matches.frames) < row->depth) {
            matches.stack_count++;
            matches.amount += row->cell[0].amount;
        }
    }
    g_autofree char *share = finding_share_text(view, 0, matches.amount);
    matches.found = matches.stack_count
                        ? g_strconcat("stacks through matching frames take ", share, NULL)
                        : g_strdup("no frame matches");
    return matches;
}

struct finding *rule_expect(const struct view *view, const struct patterns *pattern,
                            const char *text)
{
    SCOPED(matches_clear) struct matches matches = find_matches(view, pattern);
    struct finding *finding =
        finding_create(pass_if(matches.stack_count > 0), g_strconcat("--expect ", text, NULL), "%s",
                       matches.found);
    if (finding->verdict == VERDICT_FAIL)
        finding_blame_stacks(finding, view, NULL);
    return finding;
}

struct finding *rule_forbid(const struct view *view, const struct patterns *pattern,
                            const char *text)
{
    SCOPED(matches_clear) struct matches matches = find_matches(view, pattern);
    struct finding *finding =
        finding_create(pass_if(matches.stack_count == 0), g_strconcat("--forbid ", text, NULL),
                       "%s", matches.found);
    finding_blame_stacks(finding, view, matches.frames);
    return finding;
}

/** One end of Wilson's interval for a share, in percent. `side` is 1 or -1. */
static double share_bound(const struct view *view, double percent, int side)
{
    struct view_cell total = view->total[0];
    double per_sample = total.amount ? total.variance / pow((double)total.amount, 2) : 0;
    double share = CLAMP(percent / 100, 0, 1), pull = Z_95 * Z_95 * per_sample;
    double reach = sqrt(pull * share * (1 - share) + pull * pull / 4);
    return 100 * fmax(share + pull / 2 + side * reach, 0) / (1 + pull);
}

struct finding *rule_max_share(const struct view *view, const struct patterns *pattern,
                               const char *text, double percent)
{
    SCOPED(matches_clear) struct matches matches = find_matches(view, pattern);
    char *rule = g_strdup_printf("--max-share %s=%g", text, percent);
    if (matches.stack_count == 0 && view->rows->len > 0)
        warning_add("%s matches no frame\nadd --expect to fail when a function is renamed or gone",
                    rule);
    double share = view_percent(view, 0, matches.amount);
    double least = share_bound(view, share, -1), most = share_bound(view, share, 1);
    bool holds = share <= percent;
    if (holds ? most > percent + fmax(percent, SHARE_SLACK)
              : least < percent - fmax(percent / 2, SHARE_SLACK))
        return finding_create(
            VERDICT_UNSURE, rule,
            "%s, but there are too few samples to tell: it may be %.0f%% to %.0f%%", matches.found,
            least, most);
    struct finding *finding = finding_create(pass_if(holds), rule, "%s", matches.found);
    if (!holds)
        finding_blame_stacks(finding, view, matches.frames);
    return finding;
}

struct finding *rule_max_total(const struct view *view, int64_t most, const char *text)
{
    struct measure measure = view->column[0];
    int64_t total = view->total[0].amount;
    struct finding *finding =
        finding_create(pass_if(total <= most), g_strconcat("--max-total ", text, NULL),
                       "%s: %s in total, against a limit of %s", measure_name(measure),
                       measure_text(measure, total).text, measure_text(measure, most).text);
    if (total > most)
        finding_blame_stacks(finding, view, NULL);
    return finding;
}
