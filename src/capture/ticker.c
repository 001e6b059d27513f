#include "capture/ticker.h"

#include "base/clock.h"

static int64_t slot_start(const struct ticker *ticker, int64_t slot)
{
    return ticker->start + (int64_t)((double)slot * ticker->interval);
}

void ticker_choose(struct ticker *ticker, int64_t earliest)
{
    int64_t from = MAX(slot_start(ticker, ticker->slot + 1), earliest);
    // After a long wait, a jitter of one short interval would leave the ticks nearly regular.
    double waited = (double)(from - slot_start(ticker, ticker->slot + 1));
    int64_t chosen =
        from + (int64_t)(g_rand_double(ticker->random) * MAX(ticker->interval, waited));
    int64_t now = clock_now();
    ticker->due_at = MAX(chosen, now);
}

struct tick ticker_advance(struct ticker *ticker, const struct tick *previous, int64_t now)
{
    // Waking takes a moment, which must not cost a tick near the end of its slot the next slot.
    int64_t latest_past = (int64_t)((double)(now - ticker->start) / ticker->interval - 0.5);
    ticker->slot = MAX(ticker->slot + 1, latest_past);

    // It follows the lowest lateness, and creeps up in case the machine has become slower.
    int64_t lateness = now - ticker->due_at;
    ticker->usual_lateness = MIN(lateness, ticker->usual_lateness * 5 / 4 + MICROSECOND);
    int64_t allowance = 4 * ticker->usual_lateness + 15 * MICROSECOND;
    // When the scheduler does not let us in at once, it does at its next tick, or when the
    // running thread sleeps or makes certain system calls.
    bool is_random = lateness <= allowance || now % ticker->scheduler_tick <= allowance;
    return (struct tick){
        .took_cpu_after = MAX(ticker->due_at, now - allowance),
        .is_random = is_random,
        .ends_stall = !is_random && lateness > 2 * ticker->scheduler_tick,
        .number = previous->number + 1,
        .woke_at = now,
        .from = previous->until,
        .until = MIN(slot_start(ticker, ticker->slot + 1), ticker->end),
    };
}
