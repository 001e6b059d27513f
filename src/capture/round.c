#include "capture/round.h"

#include "base/clock.h"
#include "capture/family.h"
#include "capture/ledger.h"
#include "capture/look.h"
#include "capture/roster.h"
#include "capture/settlement.h"
#include "capture/stop.h"

#include <stdatomic.h>

#define QUEUE_INTERVAL (100 * MICROSECOND)
#define CHECKUP_INTERVAL (8 * MILLISECOND)

static void refresh_all(struct watch *watch, bool thorough)
{
    for (unsigned index = 0; index < watch->processes->len; index++)
        roster_refresh(watch, watch->processes->pdata[index], thorough);
}

static void accept_retake(struct watch *watch, struct watched_thread *thread)
{
    if (thread->shared->retake) {
        thread->retake = atomic_exchange(&thread->shared->retake, RETAKE_NONE);
        roster_activate(watch, thread);
    }
}

void round_sample(struct watch *watch, bool retakes_wanted)
{
    if (watch->tick.woke_at - watch->checkup_at >= CHECKUP_INTERVAL)
        watch->checkup_at = watch->tick.woke_at;
    if (retakes_wanted)
        roster_visit(watch, accept_retake);
    watch->stopped_one_this_tick = watch->looked_twice_this_tick = false;
    // Times are read before the stops, since a stop gives the CPU to a thread that was waiting.
    refresh_all(watch, false);
    family_discover(watch);
    bool covered = watch->options.once;
    for (unsigned index = 0; index < watch->processes->len; index++) {
        const struct watched_process *process = watch->processes->pdata[index];
        for (unsigned place = 0; place < process->active->len; place++) {
            struct watched_thread *thread = process->active->pdata[place];
            look_at(watch, thread);
            stop_serve_ready(watch);
            covered &= thread->has_stack || thread->gone || thread->exited || thread->born_at;
        }
    }
    if (covered) {
        struct event event = watch_event(watch, NULL, EVENT_COVERED);
        event_queue_push(watch->queue, &event, true);
    }
    family_tidy(watch, false);
}

static void settle_if_ready(struct watch *watch, struct watched_thread *thread)
{
    ledger_settle(watch, thread, watch->tick.until, false);
}

static void settle_now(struct watch *watch, struct watched_thread *thread)
{
    ledger_settle(watch, thread, watch->tick.until, true);
}

static void write_off(struct watch *watch, struct watched_thread *thread)
{
    ledger_write_off(watch, thread, watch->tick.until);
}

void round_review(struct watch *watch)
{
    family_review(watch);
    if (!watch->options.wall)
        roster_visit(watch, settle_if_ready);
    settlement_share_pool(watch, false);
}

static void catch_up(struct watch *watch)
{
    refresh_all(watch, true);
    family_tidy(watch, false);
    family_review(watch);
}

void round_flush(struct watch *watch)
{
    if (!watch->options.wall)
        catch_up(watch);
    roster_visit(watch, settle_now);
    settlement_share_pool(watch, true);
}

void round_write_off_gap(struct watch *watch, int64_t now)
{
    roster_visit(watch, settle_now);
    settlement_share_pool(watch, true);
    watch->tick.from = watch->tick.until = MAX(watch->tick.until, now);
    catch_up(watch);
    roster_visit(watch, write_off);
    settlement_share_pool(watch, true);
}

int64_t round_earliest(const struct watch *watch)
{
    int64_t earliest = NEVER;
    for (unsigned index = 0; index < watch->processes->len; index++) {
        const struct watched_process *process = watch->processes->pdata[index];
        for (unsigned place = 0; place < process->active->len; place++) {
            const struct watched_thread *thread = process->active->pdata[place];
            // A thread that waits for a CPU will not have had one within microseconds.
            bool is_queued = watch->ticker.interval < QUEUE_INTERVAL &&
                             (thread->awaited || watch->tick.woke_at - thread->queued_at < SECOND);
            earliest = MIN(earliest, MAX(thread->pauses.free_at,
                                         is_queued ? watch->tick.woke_at + QUEUE_INTERVAL : 0));
        }
    }
    // New threads and the target's end should still be noticed soon.
    return MIN(earliest, watch->tick.woke_at + 50 * MILLISECOND);
}
