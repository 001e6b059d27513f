/* Profiles for tests, sketched a stack at a time. */
#pragma once

#include "formats/format.h"
#include "formats/read.h"

/** Adds a sample whose frames are named by `stack`, root first, with `|` between them. */
static inline void sketch_sample(struct profile *profile, const char *stack, const int64_t *values)
{
    g_auto(GStrv) names = g_strsplit(stack, "|", -1);
    uint32_t depth = g_strv_length(names);
    g_autofree uint32_t *locations = g_new(uint32_t, depth);
    for (uint32_t i = 0; i < depth; i++)
        locations[depth - 1 - i] = profile_add_mark(profile, names[i]);
    profile_add_sample(profile, profile_add_stack(profile, locations, depth),
                       profile_add_labels(profile, NULL, 0), values);
}

static inline struct measure sketch_measure(const struct profile *profile)
{
    return (struct measure){profile, profile->default_value};
}

/** What `format` makes of a profile, with a zero byte after it. */
static inline GBytes *sketch_write(const struct profile *profile, const char *format)
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    format_named(format)->write(&(struct document){sketch_measure(profile)}, stream);
    fclose(stream);
    return g_bytes_new_take(bytes, size);
}

/** Writes a profile and reads it again. */
static inline struct profile *sketch_reread(const struct profile *profile, const char *format)
{
    return read_profile(sketch_write(profile, format), format, NULL);
}
