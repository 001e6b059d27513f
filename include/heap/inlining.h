#pragma once

#include "heap/allocator.h"

/**
 * Link-time optimisation can copy jemalloc's fast paths into their callers, past every hook. Each
 * copy gives itself away by calling a slow path. Returns the names of the functions that have one
 * and are not among `entries`. The names live as long as the allocator.
 */
GPtrArray *inlining_find(const struct allocator *allocator, const GArray *entries);
