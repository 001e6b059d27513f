#include "analysis/compare.h"

#include "profile/table.h"

#include <math.h>
#include <string.h>

// In each direction: one comparison of unchanged programs in a hundred shows a change.
static const double DIFF_RISK = 0.005;

enum compare_basis compare_resolve(enum compare_basis basis, struct measure measure)
{
    if (basis != COMPARE_USUAL)
        return basis;
    return measure.profile->kind == PROFILE_HEAP ? COMPARE_AMOUNTS : COMPARE_SHARES;
}

bool compare_check(struct measure before, struct measure after, enum compare_basis basis,
                   struct error *err)
{
    const struct profile *a = before.profile, *b = after.profile;
    if (strcmp(measure_name(before), measure_name(after)) == 0 && a->kind == b->kind &&
        measure_unit(before) == measure_unit(after))
        return true;
    bool one_is_folded = measure_lacks_unit(a) || measure_lacks_unit(b);
    if (one_is_folded && a->kind != PROFILE_HEAP && b->kind != PROFILE_HEAP &&
        compare_resolve(basis, after) == COMPARE_SHARES)
        return true;
    if (one_is_folded)
        return fail(err, 0, "save both as pprof, with -o NAME.pb.gz",
                    "cannot compare the amounts of a %s profile and a %s one: folded stacks have "
                    "no unit",
                    measure_kind_name(a), measure_kind_name(b));
    if (a->kind == b->kind && a->kind != PROFILE_OTHER)
        return fail(err, 0, "choose one with --value", "cannot compare %s with %s",
                    measure_name(before), measure_name(after));
    return fail(err, 0, "record both with the same --mode",
                "cannot compare a %s profile with a %s profile", measure_kind_name(a),
                measure_kind_name(b));
}

struct view *compare_view(struct view_options options, struct measure before, struct measure after)
{
    options.pool_offsets = true;
    options.folded |= measure_lacks_unit(before.profile) || measure_lacks_unit(after.profile);
    // Or every stack would differ by its root.
    options.no_processes = before.profile->spans_processes != after.profile->spans_processes &&
                           !measure_lacks_unit(before.profile) &&
                           !measure_lacks_unit(after.profile);
    return view_create(&options, (struct measure[]){before, after}, 2);
}

static double square(double number)
{
    return number * number;
}

/** One over the number of equal samples that would tell as much as a column's do. */
static double coarseness(const struct view *view, unsigned column)
{
    struct view_cell total = view->total[column];
    return total.amount ? total.variance / square((double)total.amount) : 0;
}

static double share_variance(const struct view *view, unsigned column, struct view_cell cell)
{
    struct view_cell total = view->total[column];
    double share = view_percent(view, column, cell.amount) / 100;
    double spread =
        square(1 - share) * cell.variance + square(share) * fmax(total.variance - cell.variance, 0);
    return total.amount ? spread / square((double)total.amount) : 0;
}

struct change compare_cells(const struct view *view, enum compare_basis basis,
                            struct view_cell before, struct view_cell after)
{
    if (basis == COMPARE_AMOUNTS)
        return (struct change){(double)(after.amount - before.amount),
                               sqrt(before.variance + after.variance)};
    double was = view_percent(view, COLUMN_BEFORE, before.amount);
    double is = view_percent(view, COLUMN_AFTER, after.amount);
    // A function that a short run happened to miss would seem to have no variance there, so also
    // ask what spread the two would have around their common share.
    double a = coarseness(view, COLUMN_BEFORE), b = coarseness(view, COLUMN_AFTER);
    double common = a + b > 0 ? (was * b + is * a) / (a + b) / 100 : 0;
    double variance =
        fmax(common * (1 - common) * (a + b), share_variance(view, COLUMN_BEFORE, before) +
                                                  share_variance(view, COLUMN_AFTER, after));
    return (struct change){is - was, 100 * sqrt(variance)};
}

double compare_worst_deviation(const struct view *view)
{
    return 50 * sqrt(coarseness(view, COLUMN_BEFORE) + coarseness(view, COLUMN_AFTER));
}

static double false_alarm_chance(const GPtrArray *changes, double limit, double threshold)
{
    double chance = 0, at_threshold = erfc(threshold / M_SQRT2) / 2;
    for (uint32_t i = 0; i < changes->len; i++) {
        double deviation = ((const struct change *)changes->pdata[i])->deviation;
        chance +=
            limit > threshold * deviation ? erfc(limit / deviation / M_SQRT2) / 2 : at_threshold;
    }
    return chance;
}

double compare_threshold(const GArray *changes, double limit, double risk)
{
    // Callers that only pass their time on change as one, and are one chance of a false alarm.
    SCOPED(table_guard) struct table *distinct = table_create();
    for (uint32_t i = 0; i < changes->len; i++) {
        struct change change = g_array_index(changes, struct change, i);
        void *fresh = change.deviation > 0
                          ? table_add(distinct, &change, sizeof change, sizeof change).fresh
                          : NULL;
        if (fresh)
            memcpy(fresh, &change, sizeof change);
    }
    double low = 2, high = 8;
    while (high - low > 0.005) {
        double middle = (low + high) / 2;
        *(false_alarm_chance(table_entries(distinct), limit, middle) > risk ? &low : &high) =
            middle;
    }
    return high;
}

GArray *compare_functions(const struct view *view, enum compare_basis basis)
{
    g_autoptr(GArray) before = functions_tally(view, COLUMN_BEFORE, ALL_THREADS);
    g_autoptr(GArray) after = functions_tally(view, COLUMN_AFTER, ALL_THREADS);
    GArray *functions = g_array_new(false, false, sizeof(struct function_change));
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(struct change));
    for (uint32_t frame = 0; frame < view->frames->len; frame++) {
        struct function_change function = {g_array_index(before, struct function_cost, frame),
                                           g_array_index(after, struct function_cost, frame)};
        function.self = compare_cells(view, basis, function.before.self, function.after.self);
        function.total = compare_cells(view, basis, function.before.total, function.after.total);
        g_array_append_val(functions, function);
        g_array_append_vals(changes, (struct change[]){function.self, function.total}, 2);
    }
    double threshold = compare_threshold(changes, 0, DIFF_RISK);
    for (uint32_t frame = 0; frame < functions->len; frame++) {
        struct function_change *function = &g_array_index(functions, struct function_change, frame);
        function->self_is_real = fabs(function->self.size) > threshold * function->self.deviation;
        function->total_is_real =
            fabs(function->total.size) > threshold * function->total.deviation;
    }
    return functions;
}

const char *compare_verdict(const struct function_change *change)
{
    if (change->total_is_real)
        return change->total.size > 0 ? "grew" : "shrank";
    if (change->self_is_real)
        return change->self.size > 0 ? "self grew" : "self shrank";
    return change->total.size == 0 && change->self.size == 0 ? "same" : "noise";
}

char *compare_describe_totals(const struct view *view)
{
    struct measure before = view->column[COLUMN_BEFORE], after = view->column[COLUMN_AFTER];
    int64_t was = measure_total(before), is = measure_total(after);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "total %s before, %s after", measure_text(before, was).text,
                    measure_text(after, is).text);
    if (was > 0 && measure_unit(before) == measure_unit(after))
        g_string_append_printf(text, " (%+.1f%%)", 100 * (double)(is - was) / (double)was);
    return g_string_free(text, false);
}
