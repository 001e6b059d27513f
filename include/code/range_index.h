#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Which record of a file describes an address at a time. Ranges may overlap in any way. */
struct range_index;

struct code_range {
    uint64_t start;
    uint64_t record; // Its place in the file, so a later one is newer.
    int64_t since;   // 0 for code that never changes.
    uint32_t size;
    uint32_t wider; // The index's own.
};

struct range_index *range_index_create(void);

/** Accepts NULL. */
void range_index_destroy(struct range_index *index);

/**
 * Adds `ranges`, newest last, and scrambles them. Nobody will ask about a time before `horizon`,
 * so what was replaced by then may be forgotten.
 */
void range_index_add(struct range_index *index, struct code_range *ranges, size_t count,
                     int64_t horizon);

/**
 * Finds the newest range at `address` that was there at `time`. Failing that it gives the oldest,
 * since code can run before its record is written.
 */
MUST_CHECK bool range_index_at(const struct range_index *index, uint64_t address, int64_t time,
                               struct code_range *found);

/** Removes the ranges that `is_dead` picks, and those that were replaced before `horizon`. */
void range_index_drop(struct range_index *index, int64_t horizon,
                      bool (*is_dead)(const struct code_range *range, const void *data),
                      const void *data);

/** How many ranges it holds. */
size_t range_index_size(const struct range_index *index);
