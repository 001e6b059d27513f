#pragma once

#include <stdint.h>

enum {
    PAUSE_STEPS_PER_DOUBLING = 32,
    PAUSE_BUCKETS = 40 * PAUSE_STEPS_PER_DOUBLING
};

/** The distribution of pauses, in fixed space. Zeroed, it is empty. */
struct pauses {
    uint64_t count;
    int64_t total, longest;
    uint64_t bucket[PAUSE_BUCKETS];
};

void pauses_add(struct pauses *pauses, int64_t pause);

/** Within about 1%. `share` is from 0 to 1. */
int64_t pauses_quantile(const struct pauses *pauses, double share);
