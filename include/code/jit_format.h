#pragma once

#include "base/span.h"

/* The two formats in which runtimes name their code. These functions only parse bytes. */

enum {
    JIT_MAX_NAME = 4096,               // Longer names are cut.
    JIT_MAX_HEAD = JIT_MAX_NAME + 128, // A record's parser looks no further for its meaning.
};

enum jit_record_kind {
    JIT_RECORD_OTHER,
    JIT_RECORD_CODE,
    JIT_RECORD_MOVE,       // The code at `moved_from` is now at `start`.
    JIT_RECORD_UNFINISHED, // Try again with more bytes.
    JIT_RECORD_DAMAGED,    // Nothing after it can be read.
};

struct jit_record {
    enum jit_record_kind kind;
    uint64_t length; // To the next record, which may lie beyond the bytes given.
    uint64_t start, moved_from;
    uint32_t size;
    int64_t time;     // 0 when the format has none. It is the writer's word, on the writer's clock.
    bool other_clock; // A file header says that the times are in a unit of the CPU's.
    struct span name; // Within the bytes given.
};

struct jit_format {
    const char *title;
    /** Reads the record that begins `bytes`, which lie at `offset` in their file. */
    struct jit_record (*parse)(struct span bytes, uint64_t offset);
    /** Returns the whole name of a record that was just parsed from `bytes`, to g_free. */
    char *(*name)(struct span bytes, const struct jit_record *record);
};

extern const struct jit_format perf_map_format, jitdump_format;
