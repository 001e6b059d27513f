#include "capture/look.h"

#include "base/clock.h"
#include "capture/family.h"
#include "capture/ledger.h"
#include "capture/roster.h"
#include "capture/run_queue.h"
#include "capture/sleeper.h"
#include "capture/stop.h"

#include <errno.h>

#define BURST_MEMORY (50 * MILLISECOND)
#define JUST_NOW (10 * MICROSECOND)
#define ENTERING_A_WAIT (7 * MICROSECOND)

// A thread that moves while we copy its stack is tried again, since it may now be running.
enum {
    TRIES = 3
};

static bool has_not_run(const struct watched_thread *thread)
{
    return (thread->asleep || thread->exited) && thread->probe.features.schedstat &&
           thread->times.runs == thread->asleep_runs;
}

/** Wall mode: a sleeper that has been woken, but has no CPU yet, is runnable with the same stack.
 */
static void check_woken(struct watch *watch, struct watched_thread *thread)
{
    struct thread_block block;
    if (watch->options.wall && thread->asleep && thread->activity.kind != ACTIVITY_RUNNABLE &&
        watch->tick.woke_at - thread->changed_at < RECENTLY &&
        thread_read_position(&thread->probe, &block) == THREAD_RUNNING)
        ledger_note_woken(watch, thread);
}

static void mark_blocked(struct watched_thread *thread, enum thread_position position)
{
    thread->streak = 0;
    thread->account.sleeps++;
    thread->asleep = position == THREAD_BLOCKED;
    thread->exited = position == THREAD_EXITING;
    thread->asleep_runs = thread->times.runs;
}

/**
 * CPU mode: whether a thread that is now blocked still had its CPU when the tick came. Entering
 * a wait is real work, which no stop could catch.
 */
static bool has_just_blocked(struct watched_thread *thread)
{
    struct thread_times before = thread->times;
    return thread->probe.features.schedstat && thread->located_at - thread->read_at < JUST_NOW &&
           roster_read_times(thread) && thread->times.runs == before.runs &&
           thread->times.cpu > before.cpu;
}

static bool sample_blocked(struct watch *watch, struct watched_thread *thread,
                           const struct thread_block *block, int64_t time, bool is_retake)
{
    if (watch->options.wall)
        return sleeper_sample(watch, thread, block, time, is_retake);
    // The longer our look took, the more of the threads that it catches were still at other work.
    double in_wait = MIN((double)ENTERING_A_WAIT / (double)(clock_now() - thread->read_at + 1), 1);
    return !has_just_blocked(thread) ||
           sleeper_sample(watch, thread, block, (int64_t)(in_wait * (double)time), false);
}

/** Such a thread has no stack of ours to see, and a stop would fail the request that it serves. */
static void sample_kernel_worker(struct watch *watch, struct watched_thread *thread, int64_t time)
{
    thread->activity = (struct activity){ACTIVITY_RUNNING, {.number = -1}};
    struct event sample = watch_event(watch, thread, EVENT_SAMPLE);
    sample.time = time;
    ledger_add_sample(watch, thread, &sample);
}

static void sample_runnable(struct watch *watch, struct watched_thread *thread, int64_t time)
{
    const struct tick *tick = &watch->tick;
    // Whatever gave us a CPU at last may have started the thread's burst, or be its end.
    bool is_late = !watch->options.wall && !tick->is_punctual && thread_naps(thread, tick->woke_at);
    enum standing standing =
        is_late ? run_queue_standing_here(watch, thread) : run_queue_standing(watch, thread);
    if (standing == STANDING_DISPLACED)
        stop_request(watch, thread, time, STOP_DISPLACED);
    else if (standing == STANDING_UNKNOWN && is_late)
        watch->stats.late_stops++;
    else if (standing == STANDING_UNKNOWN || watch->options.wall)
        stop_request(watch, thread, time, STOP_RUNNING);
}

/** For a thread that has yet to stop, as in a long call. Its ticks are judged like any other's. */
static void credit_later_tick(struct watch *watch, struct watched_thread *thread, int64_t time)
{
    enum standing standing =
        watch->options.wall ? STANDING_UNKNOWN : run_queue_standing_here(watch, thread);
    if (standing == STANDING_DISPLACED)
        thread->request.time += time;
    else if (standing == STANDING_UNKNOWN)
        thread->request.later_time += time;
}

static void sample(struct watch *watch, struct watched_thread *thread, int64_t time,
                   enum retake retake)
{
    bool is_retake = retake && has_not_run(thread);
    thread->asleep = thread->exited = false;
    bool may_seize = !thread->awaited && family_may_seize(watch, thread->process);
    for (int try = 0; try < TRIES && !thread->gone; try++) {
        struct thread_block block;
        thread->located_at = clock_now();
        enum thread_position position = thread_read_position(&thread->probe, &block);
        if (position == THREAD_DENIED) {
            stop_note_denial(watch, thread, errno);
            return;
        }
        if (position == THREAD_RUNNING && thread->probe.stat.is_kernel_worker) {
            sample_kernel_worker(watch, thread, time);
            return;
        }
        if (position == THREAD_RUNNING) {
            if (thread->awaited)
                credit_later_tick(watch, thread, time);
            else if (may_seize)
                sample_runnable(watch, thread, time);
            return;
        }
        if (position == THREAD_BLOCKED && is_retake && retake == RETAKE_STOPPED && may_seize &&
            activity_survives_stop(&(struct activity){thread->activity.kind, block.call})) {
            stop_request(watch, thread, time, STOP_RETAKE);
            return;
        }
        if (position == THREAD_EXITING || sample_blocked(watch, thread, &block, time, is_retake)) {
            mark_blocked(thread, position);
            return;
        }
        is_retake = false;
    }
}

/**
 * A stop lands some microseconds after we see a thread running, so it never lands at the start of
 * a burst. A second look, that much later, gives the bursts that began meanwhile their due.
 */
static void look_again(struct watch *watch, struct watched_thread *thread, int64_t first_read_at)
{
    int64_t due = first_read_at + thread->stop_latency;
    if (watch->options.wall || !thread->asleep || watch->looked_twice_this_tick ||
        !thread->stop_latency || first_read_at - thread->burst_at > BURST_MEMORY ||
        clock_now() > due + JUST_NOW || !budget_allows(&thread->pauses, due))
        return;
    watch->looked_twice_this_tick = true;
    while (clock_now() < due)
        stop_serve_ready(watch);
    if (roster_read_times(thread) && !has_not_run(thread))
        sample(watch, thread, watch->tick.until - watch->tick.from, RETAKE_NONE);
}

void look_at(struct watch *watch, struct watched_thread *thread)
{
    int64_t now = watch->tick.woke_at, read_at = thread->read_at;
    if (thread->gone || thread->looked_tick == watch->tick.number ||
        (watch->options.once && thread->has_stack && !thread->retake))
        return;
    thread->looked_tick = watch->tick.number;
    // Under a shared CPU quota both resume together, the thread at the place where it was
    // throttled.
    if (watch->tick.ends_stall && !watch->options.wall && !thread_naps(thread, now)) {
        watch->stats.late_stops += !has_not_run(thread);
        return;
    }
    thread->request.missed_at = now;
    if (thread->denial_backoff)
        ledger_write_off(watch, thread, watch->tick.from);
    if (has_not_run(thread) && !thread->retake) {
        check_woken(watch, thread);
        look_again(watch, thread, read_at);
        return;
    }
    if (now < thread->denied_until || event_queue_is_full(watch->queue) ||
        !budget_allows(&thread->pauses, now)) {
        // Leaving out its sleep as well as its work keeps the two in proportion.
        watch->stats.deferred_stops += !thread->denial_backoff;
        return;
    }
    enum retake retake = thread->retake;
    thread->retake = RETAKE_NONE;
    sample(watch, thread, ledger_open_look(watch, thread), retake);
    look_again(watch, thread, read_at);
}
