#include "code/jit_sweep.h"

#include "base/clock.h"

#include <glib.h>

enum {
    WORTH_SWEEPING = 1 << 15
};

// With the looks this far apart, the last comes after any sample from before the first.
#define BETWEEN_LOOKS (700 * MILLISECOND)

static bool is_gone(const struct code_range *range, const void *data)
{
    const struct jit_sweep *sweep = data;
    for (unsigned look = 0; look < sweep->looks; look++) {
        const struct mapping *next = maps_find_from(&sweep->executable[look], range->start);
        if (next && next->start < range->start + range->size)
            return false;
    }
    return range->record < sweep->next_record;
}

static struct maps executable_part(const struct maps *maps)
{
    struct maps part = {g_new(struct mapping, maps->count)};
    for (const struct mapping *each = maps->mapping; each < maps->mapping + maps->count; each++) {
        if (each->executable)
            part.mapping[part.count++] = (struct mapping){each->start, each->end, .path = ""};
    }
    return part;
}

void jit_sweep_advance(struct jit_sweep *sweep, struct range_index *index, const struct maps *maps,
                       uint64_t next_record, int64_t now)
{
    if (sweep->looks ? now - sweep->looked_at < BETWEEN_LOOKS
                     : range_index_size(index) < sweep->kept + sweep->kept / 4 + WORTH_SWEEPING)
        return;
    if (!sweep->looks)
        sweep->next_record = next_record;
    sweep->executable[sweep->looks++] = executable_part(maps);
    sweep->looked_at = now;
    if (sweep->looks < JIT_SWEEP_LOOKS)
        return;
    range_index_drop(index, now - (JIT_SWEEP_LOOKS - 1) * BETWEEN_LOOKS, is_gone, sweep);
    jit_sweep_clear(sweep);
    sweep->kept = range_index_size(index);
}

void jit_sweep_clear(struct jit_sweep *sweep)
{
    for (unsigned look = 0; look < sweep->looks; look++)
        g_free(sweep->executable[look].mapping);
    *sweep = (struct jit_sweep){0};
}
