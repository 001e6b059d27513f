#pragma once

#include "heap/allocator.h"

/** Appends to `entries` those functions of `allocator` that allocate or free and are not in it. */
MUST_CHECK bool entry_points_add(GArray *entries, const struct allocator *allocator,
                                 struct error *err);
