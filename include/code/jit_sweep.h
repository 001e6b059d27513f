#pragma once

#include "code/range_index.h"
#include "target/maps.h"

/**
 * Forgets JIT code whose memory was unmapped, of which no file tells. Without it, a runtime that
 * starts and ends workers would grow the index for ever. Zeroed, it has not begun.
 */
struct jit_sweep {
    size_t kept; // The index's size after the last sweep.
    // What was mapped at one moment, and the first record that was not yet read then.
    struct maps mapped;
    int64_t mapped_at;
    uint64_t next_record;
};

/** Call it with mappings that are newer than every record before `next_record`. Mostly idle. */
void jit_sweep_advance(struct jit_sweep *sweep, struct range_index *index, const struct maps *maps,
                       uint64_t next_record, int64_t now);

void jit_sweep_clear(struct jit_sweep *sweep);
