#include "profile/profile.h"

#include "code/image.h"
#include "code/jit_table.h"
#include "profile/table.h"

#include <math.h>
#include <string.h>

struct profile_index {
    struct table *strings, *lines;
    struct table *mappings, *functions, *locations, *stacks, *label_sets, *samples;
};

static const struct {
    unsigned value_count, default_value;
    struct value_type value_type[4], period_type;
} KINDS[] = {
    [PROFILE_CPU] = {2,
                     VALUE_TIME,
                     {{"samples", "count"}, {"cpu", "nanoseconds"}},
                     {"cpu", "nanoseconds"}},
    [PROFILE_WALL] = {2,
                      VALUE_TIME,
                      {{"samples", "count"}, {"wall", "nanoseconds"}},
                      {"wall", "nanoseconds"}},
    [PROFILE_HEAP] = {4,
                      VALUE_INUSE_SPACE,
                      {{"alloc_objects", "count"},
                       {"alloc_space", "bytes"},
                       {"inuse_objects", "count"},
                       {"inuse_space", "bytes"}},
                      {"space", "bytes"}},
    [PROFILE_OTHER] = {1, VALUE_SAMPLES, {{"samples", "count"}}},
};

static struct value_type intern_type(struct profile *profile, struct value_type type)
{
    return (struct value_type){profile_intern(profile, type.name),
                               profile_intern(profile, type.unit)};
}

static GPtrArray *create_table(struct table **table)
{
    *table = table_create();
    return table_entries(*table);
}

struct profile *profile_create_like(const struct profile *model)
{
    struct profile *profile = g_memdup2(model, sizeof *model);
    struct profile_index *index = profile->index = g_new0(struct profile_index, 1);
    index->strings = table_create();
    index->lines = table_create();
    profile->mappings = create_table(&index->mappings);
    profile->functions = create_table(&index->functions);
    profile->locations = create_table(&index->locations);
    profile->stacks = create_table(&index->stacks);
    profile->label_sets = create_table(&index->label_sets);
    profile->samples = create_table(&index->samples);

    for (unsigned i = 0; i < PROFILE_MAX_VALUES; i++)
        profile->value_type[i] = intern_type(profile, model->value_type[i]);
    profile->period_type = intern_type(profile, model->period_type);
    profile->recording_id = profile_intern(profile, model->recording_id);
    profile->comments = g_ptr_array_new();
    for (unsigned i = 0; model->comments && i < model->comments->len; i++)
        profile_add_comment(profile, model->comments->pdata[i]);
    profile->timeline = g_array_new(false, false, sizeof(struct profile_point));
    for (unsigned i = 0; model->timeline && i < model->timeline->len; i++)
        profile_add_point(profile, g_array_index(model->timeline, struct profile_point, i));
    return profile;
}

struct profile *profile_create(enum profile_kind kind)
{
    struct profile model = {
        .kind = kind,
        .value_count = KINDS[kind].value_count,
        .default_value = KINDS[kind].default_value,
        .period_type = KINDS[kind].period_type,
    };
    memcpy(model.value_type, KINDS[kind].value_type, sizeof KINDS[kind].value_type);
    return profile_create_like(&model);
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    for (uint32_t id = 0; id < profile->mappings->len; id++) {
        image_unref(profile_mapping_at(profile, id)->image);
        jit_table_unref(profile_mapping_at(profile, id)->jit);
    }
    struct profile_index *index = profile->index;
    struct table *tables[] = {index->strings,   index->lines,  index->mappings,   index->functions,
                              index->locations, index->stacks, index->label_sets, index->samples};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        table_destroy(tables[i]);
    g_ptr_array_unref(profile->comments);
    g_array_unref(profile->timeline);
    g_free(index);
    g_free(profile);
}

bool profile_has_values_of(const struct profile *profile, const struct profile *model)
{
    bool same = profile->value_count == model->value_count;
    for (unsigned i = 0; same && i < model->value_count; i++)
        same = strcmp(profile->value_type[i].name, model->value_type[i].name) == 0 &&
               strcmp(profile->value_type[i].unit, model->value_type[i].unit) == 0;
    return same;
}

const char *profile_intern(struct profile *profile, const char *text)
{
    text = text ? text : "";
    return table_add(profile->index->strings, text, strlen(text) + 1, 0).key;
}

void profile_add_comment(struct profile *profile, const char *line)
{
    g_ptr_array_add(profile->comments, (void *)(uintptr_t)profile_intern(profile, line));
}

void profile_add_point(struct profile *profile, struct profile_point point)
{
    point.series = profile_intern(profile, point.series);
    g_array_append_val(profile->timeline, point);
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
    struct profile_mapping key = *mapping;
    key.path = profile_intern(profile, mapping->path);
    key.build_id = profile_intern(profile, mapping->build_id);
    if (*key.build_id) {
        key.image = NULL;
        key.jit = NULL;
    }
    struct table_row row = table_add(profile->index->mappings, &key, sizeof key, sizeof key);
    struct profile_mapping *entry = profile->mappings->pdata[row.id];
    if (row.fresh) {
        *entry = key;
        entry->image = NULL;
        entry->jit = NULL;
    }
    if (mapping->image && !entry->image)
        entry->image = image_ref(mapping->image);
    if (mapping->jit && !entry->jit)
        entry->jit = jit_table_ref(mapping->jit);
    return row.id;
}

uint32_t profile_add_function(struct profile *profile, const struct profile_function *function)
{
    struct profile_function key = {
        .name = profile_intern(profile, function->name),
        .system_name = profile_intern(profile, function->system_name),
        .file = profile_intern(profile, function->file),
    };
    struct table_row row = table_add(profile->index->functions, &key, sizeof key, sizeof key);
    if (row.fresh)
        memcpy(row.fresh, &key, sizeof key);
    return row.id;
}

static const struct profile_line *intern_lines(struct profile *profile,
                                               const struct profile_line *lines, uint32_t count)
{
    return count ? table_add(profile->index->lines, lines, count * sizeof *lines, 0).key : NULL;
}

uint32_t profile_add_location(struct profile *profile, const struct profile_location *location)
{
    struct profile_location entry = *location;
    entry.line = intern_lines(profile, location->line, location->line_count);
    uint64_t key[] = {(uint64_t)entry.kind << 32 | entry.mapping, entry.address,
                      (uintptr_t)entry.line};
    struct table_row row = table_add(profile->index->locations, key, sizeof key, sizeof entry);
    if (row.fresh)
        memcpy(row.fresh, &entry, sizeof entry);
    return row.id;
}

void profile_name_location(struct profile *profile, uint32_t location,
                           const struct profile_line *lines, uint32_t count)
{
    struct profile_location *entry = profile->locations->pdata[location];
    entry->line = intern_lines(profile, lines, count);
    entry->line_count = count;
}

uint32_t profile_add_mark(struct profile *profile, const char *name)
{
    struct profile_line line = {
        .function = profile_add_function(profile, &(struct profile_function){.name = name})};
    struct profile_location location = {
        .kind = LOCATION_MARK, .mapping = PROFILE_NONE, .line_count = 1, .line = &line};
    return profile_add_location(profile, &location);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, uint32_t depth)
{
    struct table_row row = table_add(profile->index->stacks, locations, depth * sizeof *locations,
                                     sizeof(struct profile_stack));
    if (row.fresh)
        *(struct profile_stack *)row.fresh = (struct profile_stack){depth, row.key};
    return row.id;
}

static int compare_labels(const void *left, const void *right)
{
    const struct profile_label *a = left, *b = right;
    return a->key != b->key ? strcmp(a->key, b->key) : strcmp(a->value, b->value);
}

uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
                            uint32_t count)
{
    g_autofree struct profile_label *key = g_new(struct profile_label, (size_t)count + 1);
    for (uint32_t i = 0; i < count; i++)
        key[i] = (struct profile_label){profile_intern(profile, labels[i].key),
                                        profile_intern(profile, labels[i].value)};
    qsort(key, count, sizeof *key, compare_labels);
    struct table_row row = table_add(profile->index->label_sets, key, count * sizeof *key,
                                     sizeof(struct profile_labels));
    if (row.fresh)
        *(struct profile_labels *)row.fresh = (struct profile_labels){count, row.key};
    return row.id;
}

uint32_t profile_extend_labels(struct profile *profile, uint32_t labels, struct profile_label label)
{
    const struct profile_labels *set = profile_labels_at(profile, labels);
    g_autofree struct profile_label *all = g_new(struct profile_label, (size_t)set->count + 1);
    memcpy(all, set->label, set->count * sizeof *all);
    all[set->count] = label;
    return profile_add_labels(profile, all, set->count + 1);
}

uint32_t profile_reduce_labels(struct profile *profile, uint32_t labels, const char *key)
{
    if (!profile_label_value(profile, labels, key))
        return labels;
    const struct profile_labels *set = profile_labels_at(profile, labels);
    g_autofree struct profile_label *kept = g_new(struct profile_label, set->count);
    uint32_t count = 0;
    for (uint32_t index = 0; index < set->count; index++) {
        if (strcmp(set->label[index].key, key) != 0)
            kept[count++] = set->label[index];
    }
    return profile_add_labels(profile, kept, count);
}

void profile_add_sample(struct profile *profile, uint32_t stack, uint32_t labels,
                        const int64_t *values)
{
    uint32_t key[] = {stack, labels};
    size_t size = sizeof(struct profile_sample) + profile->value_count * sizeof *values;
    uint32_t id = table_add(profile->index->samples, key, sizeof key, size).id;
    struct profile_sample *sample = profile->samples->pdata[id];
    sample->stack = stack;
    sample->labels = labels;
    for (unsigned i = 0; i < profile->value_count; i++)
        sample->value[i] += values[i];
}

const char *profile_label_value(const struct profile *profile, uint32_t labels, const char *key)
{
    const struct profile_labels *set = profile_labels_at(profile, labels);
    for (uint32_t i = 0; i < set->count; i++) {
        if (strcmp(set->label[i].key, key) == 0)
            return set->label[i].value;
    }
    return NULL;
}

int64_t profile_total(const struct profile *profile, unsigned value)
{
    int64_t total = 0;
    for (uint32_t id = 0; id < profile->samples->len; id++)
        total += profile_sample_at(profile, id)->value[value];
    return total;
}

double profile_magnitude(const struct profile *profile, unsigned value)
{
    double magnitude = 0;
    for (uint32_t id = 0; id < profile->samples->len; id++)
        magnitude += fabs((double)profile_sample_at(profile, id)->value[value]);
    return magnitude;
}
