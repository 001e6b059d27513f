#pragma once

#include "recording/blindness.h"
#include "recording/recording.h"

/** How much of a named profile is missing. Stacks and frames count once for each sample. */
struct coverage {
    double stacks, truncated_stacks;
    double frames, unnamed_frames;
    int64_t time, unsampled_time; // Both 0 for the heap.
    struct blindness blindness;
};

void coverage_add(struct coverage *coverage, const struct profile *profile);

/** Adds the figures, and warns of those that are large. */
void coverage_summarize(const struct coverage *coverage, enum profile_kind kind,
                        struct summary *summary);
