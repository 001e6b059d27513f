#include "analysis/timeline.h"

#include "analysis/frame_name.h"
#include "analysis/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SERIES_ALL "all in use"

enum {
    SITE_DEPTH = 3, // The innermost frames are often only the allocator's wrappers.
    SITES_PLOTTED = 5,
};

struct snapshot {
    int64_t time, total;
    GHashTable *sites; // From a name in `timeline.names` to its bytes.
};

struct timeline {
    GArray *snapshots; // In order of time.
    GHashTable *names;
};

struct site {
    const char *name;
    int64_t movement;
};

static void snapshot_clear(void *snapshot)
{
    g_hash_table_unref(((struct snapshot *)snapshot)->sites);
}

struct timeline *timeline_create(void)
{
    struct timeline *timeline = g_new(struct timeline, 1);
    timeline->snapshots = g_array_new(false, false, sizeof(struct snapshot));
    g_array_set_clear_func(timeline->snapshots, snapshot_clear);
    timeline->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
    g_array_unref(timeline->snapshots);
    g_hash_table_unref(timeline->names);
    g_free(timeline);
}

static const struct snapshot *snapshot_at(const struct timeline *timeline, uint32_t index)
{
    return &g_array_index(timeline->snapshots, struct snapshot, index);
}

static int64_t bytes_at(const struct snapshot *snapshot, const char *site)
{
    return (intptr_t)g_hash_table_lookup(snapshot->sites, site);
}

/** Returns the innermost of `frames`, which come leaf first, that are the program's own. */
static GString *spell_site(const GPtrArray *frames)
{
    unsigned first = 0;
    while (first < frames->len && frame_name_is_plumbing(frames->pdata[first]))
        first++;
    first = first < frames->len ? first : 0;
    GString *text = g_string_new(NULL);
    for (unsigned index = MIN(first + SITE_DEPTH, frames->len); index-- > first;)
        g_string_append(g_string_append(text, frames->pdata[index]), index > first ? ";" : "");
    return text;
}

static char *site_of(struct timeline *timeline, const struct view *view, const struct view_row *row)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_sized_new(row->depth);
    for (uint32_t depth = row->depth; depth-- > 0;)
        g_ptr_array_add(frames, (void *)(uintptr_t)view_frame_at(view, row->frame[depth])->name);
    g_autoptr(GString) text = spell_site(frames);
    char *name = g_hash_table_lookup(timeline->names, text->str);
    if (!name)
        g_hash_table_add(timeline->names, name = g_strdup(text->str));
    return name;
}

void timeline_add(struct timeline *timeline, const struct profile *snapshot)
{
    uint32_t index = 0;
    while (index < timeline->snapshots->len &&
           snapshot_at(timeline, index)->time < snapshot->duration)
        index++;
    if (index < timeline->snapshots->len &&
        snapshot_at(timeline, index)->time == snapshot->duration)
        return;
    SCOPED(view_guard)
    struct view *view =
        view_create(&(struct view_options){0}, &(struct measure){snapshot, VALUE_INUSE_SPACE}, 1);
    struct snapshot added = {snapshot->duration, MAX(view->total[0].amount, 0),
                             g_hash_table_new(NULL, NULL)};
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        char *site = site_of(timeline, view, row);
        g_hash_table_insert(
            added.sites, site,
            (void *)(intptr_t)(bytes_at(&added, site) + MAX(row->cell[0].amount, 0)));
    }
    g_array_insert_val(timeline->snapshots, index, added);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->movement != b->movement ? COMPARE(b->movement, a->movement)
                                      : strcmp(a->name, b->name);
}

static GArray *rank_sites(const struct timeline *timeline)
{
    const struct snapshot *first = snapshot_at(timeline, 0);
    const struct snapshot *last = snapshot_at(timeline, timeline->snapshots->len - 1);
    GArray *sites = g_array_new(false, false, sizeof(struct site));
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(timeline->names, NULL);
    for (char **name = names; *name; name++) {
        struct site site = {*name, llabs(bytes_at(last, *name) - bytes_at(first, *name))};
        if (site.movement > 0)
            g_array_append_val(sites, site);
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

void timeline_apply(const struct timeline *timeline, struct profile *latest)
{
    if (timeline->snapshots->len < 2)
        return;
    g_autoptr(GArray) sites = rank_sites(timeline);
    g_array_set_size(latest->timeline, 0);
    for (uint32_t i = 0; i < timeline->snapshots->len; i++) {
        const struct snapshot *snapshot = snapshot_at(timeline, i);
        profile_add_point(latest,
                          (struct profile_point){SERIES_ALL, snapshot->time, snapshot->total});
        for (uint32_t rank = 0; rank < MIN(sites->len, SITES_PLOTTED); rank++) {
            const char *name = g_array_index(sites, struct site, rank).name;
            profile_add_point(
                latest, (struct profile_point){name, snapshot->time, bytes_at(snapshot, name)});
        }
    }
}

static int64_t bounded(double bytes)
{
    return llround(fmin(bytes, PROFILE_MAX_MAGNITUDE));
}

/** Returns the index of the amount that moved most and is not `plotted`, or `count` if none did. */
static size_t next_to_plot(const struct growth *growth, const bool *plotted, size_t count)
{
    unsigned last = growth_point_count(growth) - 1;
    size_t best = count;
    double most = 0;
    for (size_t index = 0; index < count; index++) {
        double movement =
            fabs(growth_amount_at(growth, last, index) - growth_amount_at(growth, 0, index));
        if (movement > most && !plotted[index]) {
            most = movement;
            best = index;
        }
    }
    return best;
}

void timeline_from_growth(struct profile *profile, const struct growth *growth,
                          const uint32_t *stack_of, size_t count)
{
    unsigned points = growth_point_count(growth);
    if (points < 2)
        return;
    int64_t began = growth_time_at(growth, 0);
    for (unsigned point = 0; point < points; point++) {
        double total = 0;
        for (size_t index = 0; index < count; index++)
            total += growth_amount_at(growth, point, index);
        profile_add_point(profile,
                          (struct profile_point){SERIES_ALL, growth_time_at(growth, point) - began,
                                                 bounded(total)});
    }
    g_autofree bool *plotted = g_new0(bool, count);
    size_t index;
    for (int rank = 0;
         rank < SITES_PLOTTED && (index = next_to_plot(growth, plotted, count)) < count; rank++) {
        plotted[index] = true;
        for (unsigned point = 0; point < points; point++)
            profile_add_point(
                profile, (struct profile_point){"", growth_time_at(growth, point) - began,
                                                bounded(growth_amount_at(growth, point, index)),
                                                stack_of[index]});
    }
}

/** The innermost frames, and a number if an earlier series is called the same. */
static const char *name_series(struct profile *profile, uint32_t stack_id, GPtrArray *earlier)
{
    const struct profile_stack *stack = profile_stack_at(profile, stack_id);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (uint32_t depth = 0; depth < stack->depth; depth++) {
        const struct profile_location *location =
            profile_location_at(profile, stack->location[depth]);
        for (uint32_t i = 0; i < location->line_count; i++)
            g_ptr_array_add(
                frames,
                (void *)(uintptr_t)profile_function_at(profile, location->line[i].function)->name);
    }
    g_autoptr(GString) name = spell_site(frames);
    bool is_taken = g_ptr_array_find_with_equal_func(earlier, name->str, g_str_equal, NULL);
    g_ptr_array_add(earlier, g_strdup(name->str));
    if (is_taken)
        g_string_append_printf(name, " (%u)", earlier->len);
    return profile_intern(profile, name->str);
}

void timeline_name_stacks(struct profile *profile)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < profile->timeline->len; i++) {
        struct profile_point *point = &g_array_index(profile->timeline, struct profile_point, i);
        if (!*point->series) // Each series begins at time 0.
            point->series =
                point->time == 0 ? name_series(profile, point->stack, names) : point[-1].series;
    }
}

GPtrArray *timeline_split(const struct profile *profile)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_series = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < profile->timeline->len; i++) {
        struct profile_point point = g_array_index(profile->timeline, struct profile_point, i);
        GArray *line = g_hash_table_lookup(by_series, point.series);
        if (!line) {
            g_ptr_array_add(lines, line = g_array_new(false, false, sizeof point));
            g_hash_table_insert(by_series, (void *)(uintptr_t)point.series, line);
        }
        g_array_append_val(line, point);
    }
    return lines;
}
