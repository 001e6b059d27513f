#include "profile/import.h"

struct profile_import {
    struct profile *into;
    const struct profile *from;
    // By id in `from`, the id in `into` plus one. They grow, as `from` may.
    GArray *mappings, *functions, *locations, *stacks, *label_sets;
};

typedef uint32_t copy_entry(struct profile_import *import, uint32_t id);

static uint32_t copy_once(struct profile_import *import, GArray *copies, uint32_t id,
                          copy_entry *copy)
{
    if (id >= copies->len)
        g_array_set_size(copies, id + 1);
    uint32_t *known = &g_array_index(copies, uint32_t, id);
    if (!*known)
        *known = copy(import, id) + 1;
    return *known - 1;
}

static uint32_t copy_mapping(struct profile_import *import, uint32_t id)
{
    return profile_add_mapping(import->into, profile_mapping_at(import->from, id));
}

static uint32_t copy_function(struct profile_import *import, uint32_t id)
{
    return profile_add_function(import->into, profile_function_at(import->from, id));
}

uint32_t profile_import_variant(struct profile_import *import,
                                const struct profile_location *variant)
{
    struct profile_location location = *variant;
    g_autofree struct profile_line *lines = g_new(struct profile_line, location.line_count);
    for (uint32_t i = 0; i < location.line_count; i++) {
        lines[i] = location.line[i];
        lines[i].function = copy_once(import, import->functions, lines[i].function, copy_function);
    }
    location.line = lines;
    if (location.mapping != PROFILE_NONE)
        location.mapping = copy_once(import, import->mappings, location.mapping, copy_mapping);
    return profile_add_location(import->into, &location);
}

static uint32_t copy_location(struct profile_import *import, uint32_t id)
{
    return profile_import_variant(import, profile_location_at(import->from, id));
}

static uint32_t copy_stack(struct profile_import *import, uint32_t id)
{
    const struct profile_stack *stack = profile_stack_at(import->from, id);
    g_autofree uint32_t *locations = g_new(uint32_t, stack->depth);
    for (uint32_t i = 0; i < stack->depth; i++)
        locations[i] = profile_import_location(import, stack->location[i]);
    return profile_add_stack(import->into, locations, stack->depth);
}

static uint32_t copy_labels(struct profile_import *import, uint32_t id)
{
    const struct profile_labels *labels = profile_labels_at(import->from, id);
    return profile_add_labels(import->into, labels->label, labels->count);
}

struct profile_import *profile_import_create(struct profile *into, const struct profile *from)
{
    struct profile_import *import = g_new(struct profile_import, 1);
    *import = (struct profile_import){
        .into = into,
        .from = from,
        .mappings = g_array_new(false, true, sizeof(uint32_t)),
        .functions = g_array_new(false, true, sizeof(uint32_t)),
        .locations = g_array_new(false, true, sizeof(uint32_t)),
        .stacks = g_array_new(false, true, sizeof(uint32_t)),
        .label_sets = g_array_new(false, true, sizeof(uint32_t)),
    };
    if (from->mappings->len > 0)
        copy_once(import, import->mappings, 0, copy_mapping);
    return import;
}

void profile_import_destroy(struct profile_import *import)
{
    if (!import)
        return;
    g_array_unref(import->mappings);
    g_array_unref(import->functions);
    g_array_unref(import->locations);
    g_array_unref(import->stacks);
    g_array_unref(import->label_sets);
    g_free(import);
}

uint32_t profile_import_location(struct profile_import *import, uint32_t location)
{
    return copy_once(import, import->locations, location, copy_location);
}

uint32_t profile_import_stack(struct profile_import *import, uint32_t stack)
{
    return copy_once(import, import->stacks, stack, copy_stack);
}

uint32_t profile_import_labels(struct profile_import *import, uint32_t labels)
{
    return copy_once(import, import->label_sets, labels, copy_labels);
}

void profile_import_samples(struct profile *into, const struct profile *from)
{
    SCOPED(profile_import_guard) struct profile_import *import = profile_import_create(into, from);
    for (uint32_t id = 0; id < from->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(from, id);
        profile_add_sample(into, profile_import_stack(import, sample->stack),
                           profile_import_labels(import, sample->labels), sample->value);
    }
}
