#include "code/jit_sweep.h"

#include "base/clock.h"

#include <glib.h>

enum {
    WORTH_SWEEPING = 1 << 15
};

#define OLDEST_SAMPLE (2 * SECOND)

static bool was_unmapped(const struct code_range *range, const void *data)
{
    const struct jit_sweep *sweep = data;
    const struct mapping *next = maps_find_from(&sweep->mapped, range->start);
    return range->record < sweep->next_record &&
           (!next || next->start >= range->start + range->size);
}

void jit_sweep_advance(struct jit_sweep *sweep, struct range_index *index, const struct maps *maps,
                       uint64_t next_record, int64_t now)
{
    if (!sweep->mapped.mapping) {
        if (range_index_size(index) < sweep->kept + sweep->kept / 4 + WORTH_SWEEPING)
            return;
        // The copy's paths dangle, and are never read.
        sweep->mapped = (struct maps){g_memdup2(maps->mapping, maps->count * sizeof *maps->mapping),
                                      maps->count};
        sweep->mapped_at = now;
        sweep->next_record = next_record;
    } else if (now - sweep->mapped_at > OLDEST_SAMPLE) {
        range_index_drop(index, was_unmapped, sweep);
        jit_sweep_clear(sweep);
        sweep->kept = range_index_size(index);
    }
}

void jit_sweep_clear(struct jit_sweep *sweep)
{
    g_free(sweep->mapped.mapping);
    *sweep = (struct jit_sweep){0};
}
