#pragma once

#include "heap/allocator.h"

/** Adds the functions of `allocator` that allocate or free. False if it has set the obstacle. */
bool entry_points_add(struct allocator_set *set, const struct allocator *allocator);

/** Whether one of `entries` begins at `address`. */
bool entry_points_have(const GArray *entries, uint64_t address);
