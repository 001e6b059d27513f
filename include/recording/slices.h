#pragma once

#include "recording/recording.h"

/*
 * A recording cut into slices, which add up to any stretch of its time. A slice of the heap is
 * what changed, so its in-use values may be below zero.
 */

/**
 * Returns what was gathered since the last call, for the caller to destroy. `*latest`, which is
 * NULL at first and the caller's to destroy, becomes the snapshot that the slice came from.
 */
struct profile *slice_take(struct recording *recording, struct profile **latest);

/** Adds the slice that follows `*sum` to it, creating it if it is NULL. */
void slice_add(struct profile **sum, const struct profile *slice);

/**
 * A stack's LABEL_ONE_IN changes between snapshots, so slices lack it. This gives `*sum` those of
 * `latest`, after which no slice may be added.
 */
void slice_finish(struct profile **sum, const struct profile *latest);
