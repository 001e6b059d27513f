#pragma once

#include <glib.h>
#include <stdint.h>

/**
 * Time is cut into slots of one interval, and each slot has its tick at a random moment, so that
 * periodic work cannot hide. Slots that were missed are skipped, never made up.
 */
struct ticker {
    int64_t start, end;
    double interval;
    int64_t slot; // Of the latest tick.
    GRand *random;
};

/** One tick stands for the time from `from` to `until`. */
struct tick {
    uint64_t number; // From 1.
    int64_t woke_at;
    int64_t from, until;
};

/** Returns a moment for the next tick, no sooner than `earliest`. */
int64_t ticker_choose(struct ticker *ticker, int64_t earliest);

/** Returns the tick that follows `previous` and happens `now`. */
struct tick ticker_advance(struct ticker *ticker, const struct tick *previous, int64_t now);
