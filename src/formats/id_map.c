#include "formats/id_map.h"

struct id_map id_map_make(size_t count)
{
    return (struct id_map){count + 1, g_new0(uint32_t, count + 1),
                           g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
}

void id_map_clear(struct id_map *map)
{
    g_clear_pointer(&map->dense, g_free);
    g_clear_pointer(&map->sparse, g_hash_table_unref);
}

bool id_map_add(struct id_map *map, uint64_t id, uint32_t ours)
{
    if (id_map_find(map, id) != PROFILE_NONE)
        return false;
    if (id < map->dense_count)
        map->dense[id] = ours + 1;
    else
        g_hash_table_insert(map->sparse, g_memdup2(&id, sizeof id), GUINT_TO_POINTER(ours + 1));
    return true;
}
