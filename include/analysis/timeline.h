#pragma once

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

/** Returns a GArray of struct profile_point for each series of a profile, for the caller to unref.
 */
GPtrArray *timeline_split(const struct profile *profile);
