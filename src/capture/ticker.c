#include "capture/ticker.h"

static int64_t slot_start(const struct ticker *ticker, int64_t slot)
{
    return ticker->start + (int64_t)((double)slot * ticker->interval);
}

int64_t ticker_choose(struct ticker *ticker, int64_t earliest)
{
    int64_t from = MAX(slot_start(ticker, ticker->slot + 1), earliest);
    // After a long wait, a jitter of one short interval would leave the ticks nearly regular.
    double waited = (double)(from - slot_start(ticker, ticker->slot + 1));
    return from + (int64_t)(g_rand_double(ticker->random) * MAX(ticker->interval, waited));
}

struct tick ticker_advance(struct ticker *ticker, const struct tick *previous, int64_t now)
{
    // Waking takes a moment, which must not cost a tick near the end of its slot the next slot.
    int64_t latest_past = (int64_t)((double)(now - ticker->start) / ticker->interval - 0.5);
    ticker->slot = MAX(ticker->slot + 1, latest_past);
    return (struct tick){
        .number = previous->number + 1,
        .woke_at = now,
        .from = previous->until,
        .until = MIN(slot_start(ticker, ticker->slot + 1), ticker->end),
    };
}
