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
#define WAKE_UP (7 * MICROSECOND)

#define SPREAD_TIME (100 * MILLISECOND)
static const double LARGEST_PART = 0.1;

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

void ledger_note_woken(struct watch *watch, struct watched_thread *thread)
{
    repeat_stack(watch, thread, watch->tick.from, watch->tick.number - 1);
    thread->activity.kind = ACTIVITY_RUNNABLE;
}

static double settle_skid(const struct watch *watch, struct watched_thread *thread, int64_t placed)
{
    const struct account *account = &thread->account;
    double whole = (double)MAX(account->provisional, 1);
    struct skid_window window = {account->samples, placed, (double)account->in_calls / whole,
                                 (double)account->in_doubt / whole, account->near};
    // Without schedstat it is a sandbox, whose counts of the kernel's time may be made up.
    return watch->features.schedstat ? skid_settle(&thread->skid, &window, &thread->probe.stat,
                                                   watch->ticker.scheduler_tick)
                                     : 0;
}

static void settle_account(struct watch *watch, struct watched_thread *thread,
                           struct account *account, double largest_scale, bool keeps_last)
{
    // Looks that were skipped would have found as much as those that were made.
    largest_scale *=
        MIN(1 + (double)account->unwatched / (double)MAX(account->watched, 1), LARGEST_SCALE);
    // As many bursts began while a stop was on its way as ended, and no sample speaks for those.
    double seen = (double)account->provisional + (double)account->escaped;
    int64_t caught = account->escaped
                         ? (int64_t)((double)account->cpu * (double)account->provisional / seen)
                         : account->cpu;
    int64_t placed = MIN(caught, (int64_t)(largest_scale * (double)account->provisional));
    double scale = (double)placed / (double)MAX(account->provisional, 1);
    if (account->samples > 0) {
        struct event event = watch_event(watch, thread, EVENT_SETTLE);
        event.scale = scale;
        event.skid = thread ? settle_skid(watch, thread, placed) : 0;
        event.keeps_last = keeps_last;
        event_queue_push(watch->queue, &event, false);
    }
    if (account->cpu > placed)
        send_time(watch, thread, EVENT_UNSAMPLED, account->cpu - placed, 0);
    int64_t kept = keeps_last ? account->latest : 0;
    *account = (struct account){.cpu = llround(scale * (double)kept),
                                .provisional = kept,
                                .latest = kept,
                                .samples = keeps_last};
}

static void join_pool(struct watch *watch, struct watched_thread *thread)
{
    if (thread->account.samples > 0)
        send_time(watch, thread, EVENT_POOL, 0, 0);
    watch->pool.cpu += thread->account.cpu;
    watch->pool.provisional += thread->account.provisional;
    watch->pool.escaped += thread->account.escaped;
    watch->pool.watched += thread->account.watched;
    watch->pool.unwatched += thread->account.unwatched;
    watch->pool.samples += thread->account.samples;
    thread->account = (struct account){0};
}

/**
 * The kernel charges a thread for being woken, before it has a CPU that a sample could find it on.
 * As far as its samples do fall short, they must not stand for that time.
 */
static void give_up_wake_ups(struct watch *watch, struct watched_thread *thread)
{
    struct account *account = &thread->account;
    int64_t most = MIN(account->bursts * WAKE_UP, account->cpu);
    int64_t shortfall = thread->shortfall + account->cpu - account->provisional;
    int64_t unseen = CLAMP(shortfall, 0, most);
    thread->shortfall = CLAMP(shortfall - unseen, -4 * most, 4 * most);
    account->cpu -= unseen;
    if (unseen > 0)
        send_time(watch, thread, EVENT_UNSAMPLED, unseen, 0);
}

static void settle_thread(struct watch *watch, struct watched_thread *thread, int64_t now,
                          bool keeps_last)
{
    bool naps = thread_naps(thread, now);
    if (naps)
        give_up_wake_ups(watch, thread);
    // What a sampler misses of short bursts is always the same part, so samples cannot stand in
    // for much of it.
    double largest_scale = naps ? 1.25 + 2 / sqrt(MAX(thread->account.samples, 1)) : LARGEST_SCALE;
    settle_account(watch, thread, &thread->account, largest_scale, keeps_last);
}

/** The mean time between ticks, which is longer than was asked if the rate gave way. */
static double tick_span(const struct watch *watch)
{
    return (double)(watch->tick.until - watch->ticker.start) / (double)MAX(watch->tick.number, 1);
}

/** Whether its own samples are too few to speak for it. It goes by time, not by their luck. */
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
        settle_thread(watch, thread, until, !forced);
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
