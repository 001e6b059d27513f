#pragma once

#include "analysis/growth.h"
#include "profile/profile.h"

/** Gathers the memory in use from the heap snapshots of one recording, in any order. */
struct timeline;

struct timeline *timeline_create(void);
void timeline_destroy(struct timeline *timeline);

/** `snapshot` must be named. One taken at the same time as an earlier one is passed over. */
void timeline_add(struct timeline *timeline, const struct profile *snapshot);

/**
 * If there were several snapshots, gives `latest` their timeline in place of its own: the total,
 * and the allocation sites that moved most.
 */
void timeline_apply(const struct timeline *timeline, struct profile *latest);

/**
 * Gives a profile that is being recorded the same kind of timeline, from the history of `count`
 * amounts, each of the stack in `stack_of`. Call `timeline_name_stacks` once it is named.
 */
void timeline_from_growth(struct profile *profile, const struct growth *growth,
                          const uint32_t *stack_of, size_t count);
void timeline_name_stacks(struct profile *profile);

/** Returns a GArray of struct profile_point for each series of a profile, for the caller to unref.
 */
GPtrArray *timeline_split(const struct profile *profile);
