#pragma once

#include "profile/profile.h"

/** From a file's ids to a profile's. The file's may be any numbers, but are usually 1 to N. */
struct id_map {
    size_t dense_count;
    uint32_t *dense;    // Ours plus one, or 0.
    GHashTable *sparse; // The same, for larger ids.
};

/** `count` is how many there will be. */
struct id_map id_map_make(size_t count);

/** Accepts a zeroed map. */
void id_map_clear(struct id_map *map);

/** Returns false if `id` is already there. */
MUST_CHECK bool id_map_add(struct id_map *map, uint64_t id, uint32_t ours);

/** Returns PROFILE_NONE if `id` is not there. Inline, as it is called for every frame. */
static inline uint32_t id_map_find(const struct id_map *map, uint64_t id)
{
    if (id < map->dense_count)
        return map->dense[id] - 1;
    return GPOINTER_TO_UINT(g_hash_table_lookup(map->sparse, &id)) - 1;
}
