#pragma once

#include "arch/regs.h"

/*
 * What the sampler and the agent share. The agent is one mapping in the target:
 *
 *     0                   struct agent_registry    read and execute; inherited by fork
 *     AGENT_CODE_OFFSET   the code, entry first    the same
 *     AGENT_DATA_OFFSET   struct agent_data        read and write; zeros after fork and detach
 *
 * All zeros mean "pass every call through". The target can write to the data, so the sampler
 * believes none of it unchecked.
 */

#define AGENT_CODE_OFFSET 0x8000 // Also in agent.ld.
#define AGENT_DATA_OFFSET 0x10000

enum {
    AGENT_HOOKS = 512,
    AGENT_SITE_BITS = 13,
    AGENT_FILTER_BITS = 21,
    AGENT_FILTER_SHIFT =
        5, // No hash, so that neighbouring blocks share a cache line of the filter.
    AGENT_BUCKET_SLOTS = 8,
    AGENT_MAX_BUCKETS = 1 << 19,
    AGENT_MAX_SLOTS = AGENT_MAX_BUCKETS * AGENT_BUCKET_SLOTS,
    AGENT_MAX_RING = 64 << 20,
    AGENT_RECORD_ALIGNMENT = 128,
    AGENT_MAX_RECORD = 256 << 10,
    AGENT_UNIT_SCALE = 256,
    AGENT_NO_ARGUMENT = 0xff,
};
#define AGENT_NO_SLOT UINT32_MAX

/** How to undo a hook or a shortcut. The sampler alone uses it, and every version must be able to
 * read it. */
struct agent_undo {
    uint64_t function, slot;
    uint64_t size;
    uint8_t original[8], patch[8]; // The first `size` bytes of the function.
};

struct agent_registry {
    char magic[16];
    uint64_t version; // A hash of the code; 0 until all of the code is written.
    uint64_t count;
    struct agent_undo undo[AGENT_HOOKS];
};

enum agent_action {
    AGENT_FREE,
    AGENT_ALLOCATE,       // Has counted down in its slot, and calls no other hooked function.
    AGENT_NEW,            // The same, but may throw, so a sampled call goes to `substitute`.
    AGENT_ALLOCATE_OUTER, // May jump to another hooked function, so the agent always calls it.
    AGENT_POSIX_MEMALIGN,
    AGENT_REALLOCATE,
};

/** The descriptor at the end of a hook's slot. */
struct agent_hook {
    uint64_t original;
    uint64_t substitute; // As `malloc`; as `memalign` if there is an alignment.
    uint8_t action;
    uint8_t size_argument, count_argument, alignment_argument;
};

/** The sampling state of one place that allocates. Threads that share it may race harmlessly. */
struct agent_site {
    _Alignas(64) uint64_t countdown; // Bytes to the end of this leg.
    uint64_t interval;               // The mean that the leg was drawn with; 0 if none was.
    uint64_t random;
    uint64_t allocated, freed; // Estimated bytes, halved each second.
    uint32_t second;
    bool ends_in_sample;
};

/** What the sampler sets. */
struct agent_settings {
    uint64_t session; // Random and nonzero.
    uint64_t stopped;
    uint64_t fixed_interval; // Or 0 to choose.
    uint64_t ring_size;      // A power of two.
    uint64_t bucket_count;
    uint64_t main_stack_low, main_stack_top;
    uint64_t owner; // Tells which /proc the sampler holds its lock in.
};

/** What the sampler renews as it reads. */
struct agent_pace {
    uint64_t tail;
    uint64_t heartbeat;
    uint32_t second;
    uint32_t churn_scale; // In units of 1 / AGENT_UNIT_SCALE.
    uint64_t may_call_kernel;
};

struct agent_counters {
    uint64_t head;
    uint64_t live;
    uint64_t dropped, dropped_bytes; // The ring was full.
    uint64_t thinned;                // Legs drawn longer than asked, as the ring was filling.
};

/** A sampled allocation in the ring. The stack from the caller's sp follows it. */
struct agent_record {
    uint32_t length; // Of all of it, aligned.
    uint32_t stack_size;
    uint32_t slot; // AGENT_NO_SLOT if the table was full.
    uint64_t size, interval;
    uint64_t thread; // Its thread pointer, or 0 on the main stack.
    struct regs regs;
};

struct agent_data {
    struct agent_settings settings;
    _Alignas(64) struct agent_pace pace;
    _Alignas(64) struct agent_counters counters;
    _Alignas(64) int stack_note; // Where `thread_stack_find_note` last found it.
    _Alignas(4096) struct agent_site site[1 << AGENT_SITE_BITS];
    uint8_t filter[1 << AGENT_FILTER_BITS]; // How many live samples have these address bits.
    uint64_t live_bits[AGENT_MAX_SLOTS / 64];
    uint64_t slot[AGENT_MAX_SLOTS];
    uint32_t committed[AGENT_MAX_RING / AGENT_RECORD_ALIGNMENT]; // See `agent_commit_mark`.
    uint8_t ring[AGENT_MAX_RING + AGENT_MAX_RECORD]; // A record runs on past the ring's end.
};

/**
 * A writer that finds the ring empty starts over at its beginning, so that the same few pages stay
 * in use and in the cache. It moves the head on by more than a lap, which no records could.
 */
static inline uint64_t agent_restart_position(uint64_t tail, uint64_t ring_size)
{
    return (tail | (ring_size - 1)) + 1 + ring_size;
}

/** Where the unread records begin. */
static inline uint64_t agent_oldest(uint64_t head, uint64_t tail, uint64_t ring_size)
{
    return (int64_t)(head - tail) > (int64_t)ring_size ? agent_restart_position(tail, ring_size)
                                                       : tail;
}

/** What `committed` holds for a record at `position` once it is whole: its lap, in effect. */
static inline uint32_t agent_commit_mark(uint64_t session, uint64_t position)
{
    return (uint32_t)((position >> 20) + session) | 1U << 31;
}
