#pragma once

#include "heap/allocator.h"
#include "target/inject.h"
#include "unwind/unwinder.h"

#define TOTAL_UNAVAILABLE INT64_C(-1)

/** What the allocators say of themselves, memory from before any attach included. */
struct heap_totals {
    char allocator[128]; // The ones that hold memory, such as `jemalloc` or `glibc+jemalloc`.
    int64_t in_use;      // With the allocator's rounding.
    int64_t free;        // Kept for reuse, and not given back to the kernel.
    int64_t duration;    // Of the calls.
};

/** Sets the name, and leaves the figures unavailable. */
struct heap_totals totals_unavailable(const struct allocator_set *set);

/** Whether any of the allocators keeps totals. */
bool totals_are_kept(const struct allocator_set *set);

/**
 * Asks by injected calls, which take the allocators' locks. So it uses only a thread whose whole
 * stack shows it outside them, and fails if a thread keeps sleeping inside one.
 */
MUST_CHECK bool totals_read(const struct allocator_set *set, struct address_space *space,
                            const struct injector *injector, struct heap_totals *totals,
                            struct error *err);

/** What the kernel says. Both are 0 once the process is gone. */
struct resident_memory {
    int64_t total, anonymous;
};

struct resident_memory totals_resident(struct process *process);
