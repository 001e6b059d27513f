#pragma once

#include "code/range_index.h"
#include "target/maps.h"

// Some runtimes make code writable instead of executable for a moment, so one look is too few.
enum {
    JIT_SWEEP_LOOKS = 4
};

/**
 * Forgets JIT code whose memory is no longer executable, of which no file tells. Without it, a
 * runtime that starts and ends workers would grow the index for ever. Zeroed, it has not begun.
 */
struct jit_sweep {
    size_t kept; // The index's size after the last sweep.
    struct maps executable[JIT_SWEEP_LOOKS];
    unsigned looks;
    int64_t looked_at;
    uint64_t next_record; // The first that was not yet read at the first look.
};

/** Call it with mappings that are newer than every record before `next_record`. Mostly idle. */
void jit_sweep_advance(struct jit_sweep *sweep, struct range_index *index, const struct maps *maps,
                       uint64_t next_record, int64_t now);

void jit_sweep_clear(struct jit_sweep *sweep);
