#include "capture/ticker.h"

#include "base/clock.h"

#include <math.h>

#define USUAL_TICK (100 * MICROSECOND) // From when it is due until it is done.

static int64_t slot_start(const struct ticker *ticker, int64_t slot)
{
    return ticker->start + (int64_t)((double)slot * ticker->interval);
}

/** The slot after the last of the group that the next tick belongs to. */
static int64_t group_end(const struct ticker *ticker)
{
    return ((ticker->slot + 1) / ticker->group + 1) * ticker->group;
}

/** Crowding a group's ticks into what is left of it would favour the work that follows a delay. */
static void skip_lost_ticks(struct ticker *ticker, int64_t free_at)
{
    int64_t end = group_end(ticker), room = slot_start(ticker, end) - free_at;
    int64_t lost =
        free_at - MAX(ticker->due_at + USUAL_TICK, slot_start(ticker, end - ticker->group));
    if (ticker->group > 1 && lost > 0 && room > 0)
        ticker->slot +=
            (int64_t)((double)(end - ticker->slot - 1) * (double)lost / (double)(lost + room) +
                      g_rand_double(ticker->random));
}

void ticker_keep_apart(struct ticker *ticker, bool apart)
{
    if ((ticker->slot + 1) % ticker->usual_group == 0)
        ticker->group = apart ? 1 : ticker->usual_group;
}

void ticker_choose(struct ticker *ticker, int64_t earliest)
{
    int64_t now = clock_now();
    skip_lost_ticks(ticker, MAX(now, earliest));
    int64_t end = group_end(ticker);
    int64_t from = MAX(MAX(now, earliest), slot_start(ticker, end - ticker->group));
    double chance = g_rand_double(ticker->random), room = (double)(slot_start(ticker, end) - from);
    if (room > 0) // The first of the group's remaining ticks, each of which may come at any moment.
        ticker->due_at =
            from + (int64_t)(room * (1 - pow(chance, 1 / (double)(end - ticker->slot - 1))));
    else // After a long wait, a jitter of one short interval would leave the ticks nearly regular.
        ticker->due_at = from + (int64_t)(chance * MAX(ticker->interval, (double)(from - now)));
}

struct tick ticker_advance(struct ticker *ticker, const struct tick *previous, int64_t now)
{
    // Waking takes a moment, which must not cost a tick near the end of its group the next one.
    int64_t latest_past = (int64_t)((double)(now - ticker->start) / ticker->interval - 0.5);
    ticker->slot = latest_past >= group_end(ticker) ? latest_past : ticker->slot + 1;

    // It follows the lowest lateness, and creeps up in case the machine has become slower.
    int64_t lateness = now - ticker->due_at;
    ticker->usual_lateness = MIN(lateness, ticker->usual_lateness * 5 / 4 + MICROSECOND);
    int64_t allowance = 4 * ticker->usual_lateness + 15 * MICROSECOND;
    // When the scheduler does not let us in at once, it does at its next tick, or when the
    // running thread sleeps or makes certain system calls.
    bool is_random = lateness <= allowance || now % ticker->scheduler_tick <= allowance;
    return (struct tick){
        .is_punctual = lateness <= allowance,
        .is_random = is_random,
        .ends_stall = !is_random && lateness > 2 * ticker->scheduler_tick,
        .number = previous->number + 1,
        .due_at = ticker->due_at,
        .allowance = allowance,
        .woke_at = now,
        .from = previous->until,
        .until = MIN(slot_start(ticker, ticker->slot + 1), ticker->end),
    };
}
