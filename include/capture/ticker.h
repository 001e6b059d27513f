#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/**
 * Time is cut into slots of one interval. A group of slots has as many ticks, at random moments, so
 * that periodic work cannot hide. Slots that were missed are skipped, never made up.
 *
 * Our timer can set off the target's, and so start its work. With one slot to a group, the next
 * tick would seldom come soon enough to see the first part of that work. But on a CPU that we share
 * with the target, a tick that closely follows a sample cannot preempt it, and would be lost to the
 * later part of a burst. There the ticks keep apart, one to a slot.
 */
struct ticker {
    int64_t start, end;
    double interval;
    int64_t group, usual_group; // In slots.
    int64_t slot;               // Of the latest tick.
    GRand *random;
    int64_t due_at;         // Of the next tick.
    int64_t usual_lateness; // How long waking takes when nothing is in the way.
    int64_t scheduler_tick; // The kernel's own interval.
};

/** One tick stands for the time from `from` to `until`. */
struct tick {
    uint64_t number; // From 1.
    int64_t due_at, woke_at;
    int64_t allowance; // How long after it is due our timer may take effect.
    int64_t from, until;
    bool is_punctual; // Nothing kept us waiting for a CPU.
    bool is_random;   // A timer chose the moment, not what a thread on our CPU did.
    bool ends_stall;  // We were held up for long, and perhaps the target with us.
};

/** Takes effect only at the end of a usual group, so call it before each `ticker_choose`. */
void ticker_keep_apart(struct ticker *ticker, bool apart);

/** Sets `due_at` for the next tick, no sooner than `earliest`. */
void ticker_choose(struct ticker *ticker, int64_t earliest);

/** Returns the tick that follows `previous` and happens `now`. */
struct tick ticker_advance(struct ticker *ticker, const struct tick *previous, int64_t now);
