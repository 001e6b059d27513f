/*
 * Reading `maps` is slow, so it is read when a sample falls outside known code, and otherwise
 * ever more rarely. In between, an image that a sample hits is confirmed in the target's memory.
 */
#include "code/address_space.h"

#include "base/clock.h"
#include "code/code_cache.h"
#include "code/layout.h"

#include <string.h>

enum {
    RETIRED_LIMIT = 256,
    // The least wait between reads of `maps`, in multiples of what the last one took.
    WAIT_AFTER_MISS = 10,
    WAIT_WHEN_IDLE = 1500,
};

struct address_space {
    struct image_store *store;
    struct process *process;
    GArray *layout;
    GArray *retired; // Regions that are gone, oldest first, for samples from before.
    struct loader loader;
    GBytes *auxv; // Changes with `exec`.
    struct image *program;
    struct jit_table *jit, *retired_jit;
    struct maps *maps_for_jit; // Waits for the next sync: names must not move during a batch.
    struct code_cache *cache;
    int64_t read_at, read_cost, changed_at;
    bool has_jit, has_hotspot, has_unloaded, has_ended, changed;
};

/** Finds the program, and each region's load. Returns what `loader_list` calls unbroken, or
 * UINT64_MAX if there is no list. */
static uint64_t consult_loader(struct address_space *space, GArray *layout)
{
    uint64_t entry = procfs_auxv_value(g_bytes_get_data(space->auxv, NULL),
                                       g_bytes_get_size(space->auxv), AT_ENTRY),
             unbroken;
    const struct region *program = layout_find(layout, entry, entry + 1);
    space->program = program ? program->code.image : NULL;
    if (!space->program ||
        !loader_locate(&space->loader, space->process, space->program, program->code.bias))
        return UINT64_MAX;
    g_autoptr(GArray) loads = loader_list(&space->loader, space->process, &unbroken);
    for (unsigned index = 0; index < loads->len; index++) {
        const struct load *load = &g_array_index(loads, struct load, index);
        for (struct region *each = layout_find_from(layout, load->bias);
             each && each->code.image && each->code.bias == load->bias;
             each = layout_find_from(layout, each->code.end))
            each->load = *load;
    }
    return loads->len ? unbroken : UINT64_MAX;
}

static bool is_same_code(const struct region *one, const struct region *other)
{
    return one->code.image == other->code.image && one->code.bias == other->code.bias;
}

/** Decides since when `region` has surely been there: 0 if nothing else can have been. */
static void date(struct address_space *space, struct region *region, uint64_t unbroken, int64_t now)
{
    const struct region *old = layout_find(space->layout, region->code.start, region->code.end);
    bool is_same = old && is_same_code(old, region);
    if (is_same && old->load.node == region->load.node && old->load.number == region->load.number) {
        region->since = old->since;
        return;
    }
    // The loader has let go of it since the mappings were read, or has loaded it anew.
    space->has_unloaded |= is_same && old->load.node && unbroken != UINT64_MAX;
    bool may_have_followed_another =
        space->has_unloaded || (region->load.node && region->load.number >= unbroken);
    if (region->code.image && may_have_followed_another && !region->load.node)
        region->since = now + SECOND; // Half loaded or half unloaded, unless it stays so.
    else if ((old && !is_same) || (region->code.image && may_have_followed_another))
        region->since = now;
    else if (old)
        region->since = MIN(old->since, now);
    space->changed |= region->code.image && !is_same;
}

static void retire_missing(struct address_space *space, const GArray *layout, bool did_exec,
                           int64_t now)
{
    LAYOUT_EACH(old, space->layout)
    {
        const struct region *new = layout_find(layout, old->code.start, old->code.end);
        if (new &&is_same_code(old, new))
            continue;
        struct region retired = *old;
        // Another library may have taken the place of an unloaded one, and be gone again.
        if (!new && (did_exec || !old->code.image))
            retired.until = now;
        if (old->code.image) {
            image_ref(old->code.image);
            space->changed = true;
            space->has_unloaded |= !did_exec;
        }
        g_array_append_val(space->retired, retired);
    }
}

/** Takes over `auxv`. Returns whether it shows an `exec`. */
static bool follow_exec(struct address_space *space, GBytes *auxv)
{
    g_autoptr(GBytes) old = space->auxv;
    space->auxv = auxv;
    if (old && g_bytes_equal(old, auxv))
        return false;
    process_reopen_memory(space->process);
    if (!old)
        return false;
    space->loader = (struct loader){0};
    space->has_unloaded = space->has_hotspot = false;
    if (!space->retired_jit) {
        space->retired_jit = space->jit;
        space->jit = jit_table_create(space->process);
    }
    return true;
}

static void read_mappings(struct address_space *space)
{
    int64_t began = clock_now();
    SCOPED(maps_guard) struct maps *maps = maps_read(space->process);
    size_t size = 0;
    // Second, because it also shows that no exit cut the mappings short.
    g_autofree char *auxv = maps ? process_read_file(space->process, "auxv", &size) : NULL;
    space->read_at = began;
    space->read_cost = clock_now() - began;
    space->has_ended = !auxv || !size;
    if (space->has_ended)
        return;

    bool did_exec = follow_exec(space, g_bytes_new(auxv, size)), had_changed = space->changed;
    GArray *layout = layout_read(space->store, space->process, maps, space->layout);
    uint64_t unbroken = consult_loader(space, layout);
    int64_t now = clock_now();
    space->changed = false;
    retire_missing(space, layout, did_exec, now);
    LAYOUT_EACH(region, layout)
    {
        date(space, region, unbroken, now);
        region->until = began;
        space->has_hotspot |=
            region->code.image && g_str_has_suffix(image_path(region->code.image), "/libjvm.so");
        space->has_jit |= region->code.kind == CODE_JIT;
        space->has_unloaded |= region->load.node && region->load.number >= unbroken;
    }
    if (space->changed)
        space->changed_at = began;
    space->changed |= had_changed;
    g_array_unref(space->layout);
    space->layout = layout;
    maps_destroy(space->maps_for_jit);
    space->maps_for_jit = g_steal_pointer(&maps);
}

struct address_space *address_space_create(struct image_store *store, struct process *process)
{
    struct address_space *space = g_new(struct address_space, 1);
    *space = (struct address_space){.store = store,
                                    .process = process_ref(process),
                                    .layout = layout_create(),
                                    .retired = layout_create(),
                                    .jit = jit_table_create(process),
                                    .cache = code_cache_create()};
    address_space_sync(space);
    return space;
}

void address_space_destroy(struct address_space *space)
{
    if (!space)
        return;
    g_array_unref(space->layout);
    g_array_unref(space->retired);
    g_bytes_unref(space->auxv);
    jit_table_retire(space->jit);
    jit_table_unref(space->jit);
    jit_table_unref(space->retired_jit);
    maps_destroy(space->maps_for_jit);
    code_cache_destroy(space->cache);
    process_unref(space->process);
    g_free(space);
}

/** A process that has just loaded something may load more, and then end before the next batch. */
static bool is_due(const struct address_space *space, int64_t now)
{
    int64_t quiet = space->read_at - space->changed_at;
    int64_t wait = MIN(quiet, MAX(SECOND, WAIT_WHEN_IDLE * space->read_cost));
    return now - space->read_at >= MAX(wait, WAIT_AFTER_MISS * space->read_cost);
}

static void forget_retired(struct address_space *space, int64_t now)
{
    unsigned count = space->retired->len - MIN(space->retired->len, RETIRED_LIMIT);
    while (count < space->retired->len &&
           g_array_index(space->retired, struct region, count).until < now - 2 * SECOND)
        count++;
    g_array_remove_range(space->retired, 0, count);
    g_clear_pointer(&space->retired_jit, jit_table_unref);
}

bool address_space_sync(struct address_space *space)
{
    int64_t now = clock_now();
    forget_retired(space, now);
    if (is_due(space, now))
        read_mappings(space);
    code_cache_expire(space->cache);
    if (space->has_jit)
        space->changed |= jit_table_update(space->jit, space->maps_for_jit);
    g_clear_pointer(&space->maps_for_jit, maps_destroy);
    bool changed = space->changed;
    space->changed = false;
    return changed;
}

static bool confirm(struct address_space *space, struct region *region)
{
    // The loader's list is read after the mappings, so a new load may be that of the image's
    // successor. Only another read of the mappings, within that load's life, ties the two together.
    if (region->until < region->since)
        return false;
    // An image that the loader does not list may have been on its way in or out.
    if (space->loader.number_offset && !region->load.node)
        return false;
    int64_t began = clock_now();
    if (image_was_overwritten(region->code.image) ||
        !image_is_loaded_at(region->code.image, space->process, region->header) ||
        (region->load.node && !loader_still_has(&space->loader, space->process, &region->load)))
        return false;
    region->until = began;
    return true;
}

/** Once the process has ended, its code is taken to have stayed, unless its like came and went. */
static bool is_current(const struct address_space *space, const struct region *region, int64_t time)
{
    return time <= region->until || !region->code.image || (space->has_ended && !region->since);
}

static struct code_region look_up(struct address_space *space, uint64_t address, int64_t time,
                                  bool is_code)
{
    struct region *region = layout_find(space->layout, address, address + 1);
    bool is_stale = region && !is_current(space, region, time) && !confirm(space, region);
    bool is_missing = !region && is_code && time > space->read_at &&
                      clock_now() - space->read_at >= WAIT_AFTER_MISS * space->read_cost;
    if ((is_stale || is_missing) && !(space->has_ended && time <= space->read_at)) {
        read_mappings(space);
        region = layout_find(space->layout, address, address + 1);
    }
    if (region && time >= region->since && is_current(space, region, time))
        return region->code;
    LAYOUT_EACH(old, space->retired)
    {
        if (address >= old->code.start && address < old->code.end && time >= old->since &&
            time <= old->until && !(old->code.image && image_was_overwritten(old->code.image)))
            return old->code;
    }
    return (struct code_region){CODE_UNKNOWN};
}

struct code_region address_space_find(struct address_space *space, uint64_t address, int64_t time)
{
    return look_up(space, address, time, true);
}

struct code_region address_space_peek(struct address_space *space, uint64_t address, int64_t time)
{
    return look_up(space, address, time, false);
}

size_t address_space_read(struct address_space *space, const struct code_region *region,
                          uint64_t address, void *buffer, size_t size)
{
    struct span code = region->image
                           ? elf_view_at(image_view(region->image), address - region->bias)
                           : (struct span){0};
    if (!code.size)
        return code_cache_read(space->cache, space->process, address, buffer, size);
    memcpy(buffer, code.bytes, MIN(size, code.size));
    return MIN(size, code.size);
}

struct image *address_space_program(struct address_space *space)
{
    return space->program;
}

bool address_space_runs_hotspot(const struct address_space *space)
{
    return space->has_hotspot;
}

struct jit_table *address_space_jit(struct address_space *space)
{
    return space->jit;
}

struct process *address_space_process(struct address_space *space)
{
    return space->process;
}
