#pragma once

#include "base/error.h"
#include "profile/profile.h"

/**
 * Adds up named profiles of one kind. Heap snapshots of one recording are never added to each
 * other: the latest stands for them all, and the others become its timeline.
 */
struct merge;

struct merge *merge_create(void);
void merge_destroy(struct merge *merge);
DEFINE_GUARD(merge, merge_destroy)

/** Takes over `profile`, also on failure. `name` is for messages, and must outlive `merge`. */
MUST_CHECK bool merge_add(struct merge *merge, struct profile *profile, const char *name,
                          struct error *err);

/** Returns the sum of one profile or more, for the caller to destroy, or NULL. */
MUST_CHECK struct profile *merge_finish(struct merge *merge, struct error *err);
