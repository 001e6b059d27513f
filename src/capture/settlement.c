#include "capture/settlement.h"

#include <math.h>

enum {
    ENOUGH_FOR_A_THREAD = 8,
    ENOUGH_FOR_THE_POOL = 200
};

#define BRIEF_LIFE SECOND
#define DWARFS_A_START (100 * MILLISECOND) // Of CPU time. No sample sees a thread start or end.
#define WAKE_UP (7 * MICROSECOND)

// Beyond this, a thread's samples missed too much of its time to speak for it.
static const double LARGEST_SCALE = 4;

// Whatever rate was asked, a sample may speak for as much as it does at the default one.
#define USUAL_SPAN (10 * MILLISECOND)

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
        watch_send_time(watch, thread, EVENT_UNSAMPLED, account->cpu - placed, 0);
    int64_t kept = keeps_last ? account->latest : 0;
    *account = (struct account){.cpu = llround(scale * (double)kept),
                                .provisional = kept,
                                .latest = kept,
                                .samples = keeps_last};
}

static void join_pool(struct watch *watch, struct watched_thread *thread)
{
    if (thread->account.samples > 0)
        watch_send_time(watch, thread, EVENT_POOL, 0, 0);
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
 * As far as its samples do fall short, or are from our own CPU, they must not stand for that time.
 */
static void give_up_wake_ups(struct watch *watch, struct watched_thread *thread)
{
    struct account *account = &thread->account;
    int64_t most = MIN(account->bursts * WAKE_UP, account->cpu);
    int64_t shortfall = thread->shortfall + account->cpu - account->provisional;
    double on_our_cpu = (double)account->on_our_cpu / (double)MAX(account->provisional, 1);
    int64_t unseen = CLAMP(shortfall, (int64_t)(on_our_cpu * (double)most), most);
    thread->shortfall = CLAMP(shortfall - unseen, -4 * most, 4 * most);
    account->cpu -= unseen;
    if (unseen > 0)
        watch_send_time(watch, thread, EVENT_UNSAMPLED, unseen, 0);
}

static void settle_thread(struct watch *watch, struct watched_thread *thread, int64_t now,
                          bool keeps_last)
{
    struct account *account = &thread->account;
    double largest_scale = MAX(LARGEST_SCALE, (double)(account->samples * USUAL_SPAN) /
                                                  (double)MAX(account->provisional, 1));
    if (thread_naps(thread, now)) {
        give_up_wake_ups(watch, thread);
        // What a sampler misses of short bursts is always the same part, so samples cannot stand
        // in for much of it.
        largest_scale = 1.25 + 2 / sqrt(MAX(account->samples, 1));
    }
    settle_account(watch, thread, account, largest_scale, keeps_last);
}

/** The mean time between ticks, which is longer than was asked if the rate gave way. */
static double tick_span(const struct watch *watch)
{
    return (double)(watch->tick.until - watch->ticker.start) / (double)MAX(watch->tick.number, 1);
}

/** Whether its own samples are too few to speak for it. It goes by time, not by their luck. */
static bool is_slight(const struct watch *watch, const struct watched_thread *thread, int64_t until)
{
    bool has_few_ticks = (double)thread->account.cpu < ENOUGH_FOR_A_THREAD * tick_span(watch);
    if (thread->born_at && until - thread->born_at < BRIEF_LIFE)
        return has_few_ticks || thread->account.cpu < DWARFS_A_START;
    return has_few_ticks && watch_is_crowded(watch, thread->process);
}

void settlement_share(struct watch *watch, struct watched_thread *thread, int64_t until,
                      bool forced)
{
    if (forced && is_slight(watch, thread, until) &&
        thread->account.samples < ENOUGH_FOR_THE_POOL) {
        // Taking out the threads that chance gave more samples would leave the pool short of them.
        join_pool(watch, thread);
    } else if (forced || thread->account.samples >= ENOUGH_FOR_A_THREAD) {
        // The thread may end before its next sample, so one stays to stand for those last moments.
        settle_thread(watch, thread, until, !forced);
    }
}

void settlement_write_off(struct watch *watch, struct watched_thread *thread)
{
    settle_account(watch, thread, &thread->account, 0, false);
}

void settlement_share_pool(struct watch *watch, bool forced)
{
    struct account *pool = &watch->pool;
    if (watch->options.wall || (!forced && pool->samples < ENOUGH_FOR_THE_POOL))
        return;
    // The pool also holds time that no sample could have seen, such as a process's start and end.
    // Its samples may take what chance explains, three standard errors, and no more.
    settle_account(watch, NULL, pool, 1 + 3 / sqrt(MAX(pool->samples, 1)), false);
}
