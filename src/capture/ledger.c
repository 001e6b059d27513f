#include "capture/ledger.h"

#include "base/clock.h"
#include "capture/settlement.h"

#define SPREAD_TIME (100 * MILLISECOND)
static const double LARGEST_PART = 0.1;

/** Gives the time up to `until`, the end of tick number `tick`, to the thread's last stack. */
static void repeat_stack(struct watch *watch, struct watched_thread *thread, int64_t until,
                         uint64_t tick)
{
    if (until <= thread->charged_until || thread->exited)
        return;
    // Each tick confirmed that a sleeper had not moved, and so counts as a sample of it.
    uint64_t confirmations =
        thread->asleep && tick > thread->charged_tick ? tick - thread->charged_tick : 0;
    watch_send_time(watch, thread, thread->has_stack ? EVENT_REPEAT : EVENT_UNSAMPLED,
                    until - thread->charged_until, confirmations);
    thread->charged_until = until;
    thread->charged_tick = tick;
}

/**
 * Returns what a look stands for, after a gap since the last. What the thread's budget explains is
 * kept, or deep stacks would count for less. The rest was a wait for a CPU, perhaps the thread's
 * too. It is shared among many looks, or it would favour whatever the thread does after such a
 * wait.
 */
static int64_t weigh_gap(const struct watch *watch, struct watched_thread *thread, int64_t gap)
{
    struct account *account = &thread->account;
    bool was_deferred = thread->pauses.free_at > thread->located_at;
    double deferral =
        was_deferred ? 3 * (double)thread->usual_pause / watch->options.max_overhead : 0;
    int64_t own = MIN(gap, (int64_t)(watch->ticker.interval + deferral) + 1);
    account->unwatched += gap - own;
    int64_t part =
        (int64_t)((double)account->unwatched * MIN((double)own / SPREAD_TIME, LARGEST_PART));
    account->unwatched -= part;
    account->watched += own + part;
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
    return watch->options.wall ? gap : weigh_gap(watch, thread, gap);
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
        thread->account.in_calls += event.is_in_call ? event.time : 0;
        thread->account.in_doubt += event.is_in_doubt ? event.time : 0;
        thread->account.on_our_cpu += event.is_on_our_cpu ? event.time : 0;
        thread->account.latest = event.time;
        skid_count(&thread->account.near, event.copy.time, event.is_in_call,
                   watch->ticker.scheduler_tick);
        if (event.is_in_doubt)
            skid_begin(&thread->skid, &thread->probe.stat);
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

void ledger_add_delayed_sample(struct watch *watch, struct watched_thread *thread,
                               const struct event *sample, int64_t queued)
{
    queued = watch->options.wall ? MIN(queued, watch->tick.until - thread->charged_until) : 0;
    thread->charged_until += MAX(queued, 0);
    ledger_add_sample(watch, thread, sample);
    if (queued > 0) {
        thread->activity.kind = ACTIVITY_RUNNABLE;
        watch_send_time(watch, thread, EVENT_REPEAT, queued, 0);
    }
}

void ledger_note_woken(struct watch *watch, struct watched_thread *thread)
{
    repeat_stack(watch, thread, watch->tick.from, watch->tick.number - 1);
    thread->activity.kind = ACTIVITY_RUNNABLE;
}

void ledger_settle(struct watch *watch, struct watched_thread *thread, int64_t until, bool forced)
{
    if (!watch->options.wall)
        settlement_share(watch, thread, until, forced);
    else if (forced)
        repeat_stack(watch, thread, until, watch->tick.number);
}

void ledger_write_off(struct watch *watch, struct watched_thread *thread, int64_t until)
{
    if (!watch->options.wall)
        settlement_write_off(watch, thread);
    else if (until > thread->charged_until && !thread->exited)
        watch_send_time(watch, thread, EVENT_UNSAMPLED, until - thread->charged_until, 0);
    thread->charged_until = MAX(thread->charged_until, until);
}
