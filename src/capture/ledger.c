#include "capture/ledger.h"

#include "base/clock.h"

#include <math.h>

enum {
    ENOUGH_FOR_A_THREAD = 8,
    ENOUGH_FOR_THE_POOL = 200
};

// Beyond this, a thread's samples missed too much of its time to speak for it.
static const double LARGEST_SCALE = 4;

#define BRIEF_LIFE SECOND

static void send_time(struct watch *watch, struct watched_thread *thread, enum event_kind kind,
                      int64_t time, uint64_t count)
{
    struct event event = watch_event(watch, thread, kind);
    event.time = time;
    event.count = count;
    event_queue_push(watch->queue, &event, false);
}

/** Gives the time up to `until`, the end of tick number `tick`, to the thread's last stack. */
static void repeat_stack(struct watch *watch, struct watched_thread *thread, int64_t until,
                         uint64_t tick)
{
    if (until <= thread->charged_until || thread->exited)
        return;
    // Each tick confirmed that a sleeper had not moved, and so counts as a sample of it.
    uint64_t confirmations =
        thread->asleep && tick > thread->charged_tick ? tick - thread->charged_tick : 0;
    send_time(watch, thread, thread->has_stack ? EVENT_REPEAT : EVENT_UNSAMPLED,
              until - thread->charged_until, confirmations);
    thread->charged_until = until;
    thread->charged_tick = tick;
}

/**
 * On a busy machine a few gaps between looks are very long. If the next sample took a whole gap,
 * a handful of samples would outweigh the rest. A gap that its budget explains is kept,
 * or deep stacks would count for less.
 */
static int64_t spread_gap(const struct watch *watch, struct watched_thread *thread, int64_t gap)
{
    enum {
        LOOKS_TO_SPREAD_OVER = 32
    };
    int64_t explained = (int64_t)(watch->ticker.interval +
                                  3 * (double)thread->usual_pause / watch->options.max_overhead);
    int64_t own = MIN(gap, explained);
    thread->spread_time += gap - own;
    int64_t part = thread->spread_time / LOOKS_TO_SPREAD_OVER;
    thread->spread_time -= part;
    return own + part;
}

int64_t ledger_open_look(struct watch *watch, struct watched_thread *thread)
{
    if (thread->asleep && watch->options.wall)
        repeat_stack(watch, thread, watch->tick.from, watch->tick.number - 1);
    // CPU mode gives a look that finds nothing running to no sample.
    int64_t since = thread->asleep || thread->exited ? MAX(thread->charged_until, watch->tick.from)
                                                     : thread->charged_until;
    thread->charged_until = watch->options.wall ? since : watch->tick.until;
    int64_t gap = MAX(watch->tick.until - since, 0);
    return watch->options.wall ? gap : spread_gap(watch, thread, gap);
}

void ledger_add_sample(struct watch *watch, struct watched_thread *thread,
                       const struct event *sample)
{
    const struct tick *tick = &watch->tick;
    struct event event = *sample;
    if (watch->options.wall) {
        // However long it took to stop, it was at this place all the while. A flush may have
        // given out that time already.
        event.time = MAX(tick->until - thread->charged_until, 0);
        thread->charged_until += event.time;
        thread->charged_tick = tick->number;
    } else {
        thread->account.provisional += event.time;
        thread->account.latest = event.time;
        thread->account.samples++;
    }
    event.count = 1;
    thread->has_stack = true;
    // The consumer must read a process's mappings while it lives, and a young one may not live
    // long.
    struct watched_process *process = thread->process;
    event_queue_push(watch->queue, &event,
                     !process->sampled || tick->woke_at - process->found_at < 50 * MILLISECOND);
    process->sampled = true;
}

void ledger_note_woken(struct watch *watch, struct watched_thread *thread)
{
    repeat_stack(watch, thread, watch->tick.from, watch->tick.number - 1);
    thread->activity.kind = ACTIVITY_RUNNABLE;
}

static void settle_account(struct watch *watch, struct watched_thread *thread,
                           struct account *account, double largest_scale, bool keeps_last)
{
    int64_t placed = MIN(account->cpu, (int64_t)(largest_scale * (double)account->provisional));
    double scale = (double)placed / (double)MAX(account->provisional, 1);
    if (account->samples > 0) {
        struct event event = watch_event(watch, thread, EVENT_SETTLE);
        event.scale = scale;
        event.keeps_last = keeps_last;
        event_queue_push(watch->queue, &event, false);
    }
    if (account->cpu > placed)
        send_time(watch, thread, EVENT_UNSAMPLED, account->cpu - placed, 0);
    int64_t kept = keeps_last ? account->latest : 0;
    *account = (struct account){llround(scale * (double)kept), kept, kept, keeps_last};
}

static void join_pool(struct watch *watch, struct watched_thread *thread)
{
    if (thread->account.samples > 0)
        send_time(watch, thread, EVENT_POOL, 0, 0);
    watch->pool.cpu += thread->account.cpu;
    watch->pool.provisional += thread->account.provisional;
    watch->pool.samples += thread->account.samples;
    thread->account = (struct account){0};
}

/** What a sampler misses of short bursts is always the same part, so samples cannot stand in for
 * it. */
static double largest_scale_for(const struct watched_thread *thread, int64_t now)
{
    bool naps = now - thread->burst_at < SECOND && now - thread->slept_at < SECOND;
    return naps ? 1.25 + 2 / sqrt(MAX(thread->account.samples, 1)) : LARGEST_SCALE;
}

/** The mean time between ticks, which is longer than was asked if the rate gave way. */
static double tick_span(const struct watch *watch)
{
    return (double)(watch->tick.until - watch->ticker.start) / (double)MAX(watch->tick.number, 1);
}

/** Whether a thread's own samples are too few to speak for it. It goes by time, not by their luck.
 */
static bool is_slight(const struct watch *watch, const struct watched_thread *thread, int64_t until)
{
    if (thread->born_at && until - thread->born_at < BRIEF_LIFE)
        return true;
    return watch_is_crowded(watch, thread->process) &&
           (double)thread->account.cpu < ENOUGH_FOR_A_THREAD * tick_span(watch);
}

void ledger_settle(struct watch *watch, struct watched_thread *thread, int64_t until, bool forced)
{
    bool enough = thread->account.samples >= ENOUGH_FOR_A_THREAD;
    if (watch->options.wall) {
        if (forced)
            repeat_stack(watch, thread, until, watch->tick.number);
    } else if (forced && is_slight(watch, thread, until) &&
               thread->account.samples < ENOUGH_FOR_THE_POOL) {
        // Taking out the threads that chance gave more samples would leave the pool short of them.
        join_pool(watch, thread);
    } else if (forced || enough) {
        // The thread may end before its next sample, so one stays to stand for those last moments.
        settle_account(watch, thread, &thread->account, largest_scale_for(thread, until), !forced);
    }
}

void ledger_write_off(struct watch *watch, struct watched_thread *thread, int64_t until)
{
    if (!watch->options.wall)
        settle_account(watch, thread, &thread->account, 0, false);
    else if (until > thread->charged_until && !thread->exited)
        send_time(watch, thread, EVENT_UNSAMPLED, until - thread->charged_until, 0);
    thread->charged_until = MAX(thread->charged_until, until);
}

void ledger_settle_pool(struct watch *watch, bool forced)
{
    struct account *pool = &watch->pool;
    if (watch->options.wall || (!forced && pool->samples < ENOUGH_FOR_THE_POOL))
        return;
    // The pool also holds time that no sample could have seen, such as a process's start and end.
    // Its samples may take what chance explains, three standard errors, and no more.
    settle_account(watch, NULL, pool, 1 + 3 / sqrt(MAX(pool->samples, 1)), false);
}
