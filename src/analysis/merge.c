#include "analysis/merge.h"

#include "analysis/measure.h"
#include "analysis/timeline.h"
#include "profile/import.h"

#include <string.h>

/** The heap snapshots of one recording. */
struct series {
    struct profile *latest;
    const char *name;
    struct timeline *timeline; // NULL until there is a second snapshot.
};

struct merge {
    struct profile *sum;
    const char *first_name;
    unsigned count;
    double magnitude[PROFILE_MAX_VALUES]; // Of `sum`, as of the second profile.
    GArray *series;
};

static void series_clear(void *data)
{
    struct series *series = data;
    profile_destroy(series->latest);
    g_clear_pointer(&series->timeline, timeline_destroy);
}

struct merge *merge_create(void)
{
    struct merge *merge = g_new0(struct merge, 1);
    merge->series = g_array_new(false, false, sizeof(struct series));
    g_array_set_clear_func(merge->series, series_clear);
    return merge;
}

void merge_destroy(struct merge *merge)
{
    profile_destroy(merge->sum);
    g_array_unref(merge->series);
    g_free(merge);
}

/** The sum covers the time of both, and is no longer what either's summary describes. */
static void merge_descriptions(struct profile *sum, const struct profile *profile, unsigned count)
{
    if (profile->start_time && (!sum->start_time || profile->start_time < sum->start_time))
        sum->start_time = profile->start_time;
    if (sum->kind == PROFILE_HEAP) {
        sum->duration = MAX(sum->duration, profile->duration);
        sum->period = MAX(sum->period, profile->period);
    } else {
        sum->duration = MIN(sum->duration + profile->duration, INT64_MAX / 2);
        // The finer count, so that the stacks of neither are rounded away.
        if (profile->period && (!sum->period || profile->period < sum->period))
            sum->period = profile->period;
    }
    sum->spans_processes |= profile->spans_processes;
    if (strcmp(sum->recording_id, profile->recording_id) != 0)
        sum->recording_id = profile_intern(sum, "");
    g_array_set_size(sum->timeline, 0);
    g_ptr_array_set_size(sum->comments, 0);
    g_autofree char *comment = g_strdup_printf("merged from %u profiles", count);
    profile_add_comment(sum, comment);
}

static bool add_to_sum(struct merge *merge, struct profile *profile, const char *name,
                       struct error *err)
{
    SCOPED(profile_guard) struct profile *owned = profile;
    if (merge->count++ == 0) {
        merge->sum = g_steal_pointer(&owned);
        merge->first_name = name;
        return true;
    }
    struct profile *sum = merge->sum;
    bool fits = true, must_measure = merge->count == 2;
    if (measure_lacks_unit(sum) && measure_lacks_unit(profile) &&
        !profile_has_values_of(sum, profile)) {
        fits = measure_allow_fractions(sum) && measure_allow_fractions(profile);
        must_measure = true;
    }
    if (fits && !profile_has_values_of(sum, profile))
        return fail(err, 0,
                    measure_lacks_unit(sum) || measure_lacks_unit(profile)
                        ? "folded stacks have no unit: to add counts, convert with `sampler report "
                          "-f folded` first"
                        : "report each kind on its own",
                    "cannot merge %s, a %s profile, with %s, a %s profile", name,
                    measure_kind_name(profile), merge->first_name, measure_kind_name(sum));
    for (unsigned value = 0; value < sum->value_count; value++) {
        if (must_measure)
            merge->magnitude[value] = profile_magnitude(sum, value);
        merge->magnitude[value] += profile_magnitude(profile, value);
        fits = fits && merge->magnitude[value] <= PROFILE_MAX_MAGNITUDE;
    }
    if (!fits)
        return fail(err, 0, "merge fewer profiles", "%s makes the total too large", name);
    merge_descriptions(sum, profile, merge->count);
    profile_import_samples(sum, profile);
    return true;
}

static void add_snapshot(struct series *series, struct profile *snapshot)
{
    if (!series->timeline)
        timeline_add(series->timeline = timeline_create(), series->latest);
    timeline_add(series->timeline, snapshot);
    bool is_later = snapshot->duration > series->latest->duration;
    profile_destroy(is_later ? series->latest : snapshot);
    if (is_later)
        series->latest = snapshot;
}

bool merge_add(struct merge *merge, struct profile *profile, const char *name, struct error *err)
{
    if (profile->kind != PROFILE_HEAP || !*profile->recording_id)
        return add_to_sum(merge, profile, name, err);
    for (uint32_t i = 0; i < merge->series->len; i++) {
        struct series *series = &g_array_index(merge->series, struct series, i);
        if (strcmp(series->latest->recording_id, profile->recording_id) == 0) {
            add_snapshot(series, profile);
            return true;
        }
    }
    g_array_append_vals(merge->series, &(struct series){profile, name}, 1);
    return true;
}

struct profile *merge_finish(struct merge *merge, struct error *err)
{
    for (uint32_t i = 0; i < merge->series->len; i++) {
        struct series *series = &g_array_index(merge->series, struct series, i);
        if (series->timeline)
            timeline_apply(series->timeline, series->latest);
        if (!add_to_sum(merge, g_steal_pointer(&series->latest), series->name, err))
            return NULL;
    }
    return g_steal_pointer(&merge->sum);
}
