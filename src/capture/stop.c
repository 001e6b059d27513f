#include "capture/stop.h"

#include "base/clock.h"
#include "base/warning.h"
#include "capture/approach.h"
#include "capture/ledger.h"
#include "capture/sleeper.h"
#include "target/access.h"
#include "target/transfer.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

enum {
    PAUSES_AVERAGED = 128,
    PLACES_AVERAGED = 32,
    LONGEST_SPIN_BACKOFF = 16
};

// A released thread takes about this long to run again, which we cannot see but it suffers.
#define RESUME_DELAY (15 * MICROSECOND)

#define NOTICING_A_STOP (10 * MICROSECOND)
#define LEAVING_A_WAIT (7 * MICROSECOND) // It has its CPU, but its burst has yet to begin.
#define LONGEST_STOP_LATENCY (3 * PROMPT_STOP)
#define LONGEST_RELEASE (20 * MICROSECOND)
#define NAME_LIFETIME (8 * MILLISECOND)

#define FIRST_DENIAL_BACKOFF (20 * MILLISECOND)
#define LONGEST_DENIAL_BACKOFF (10 * SECOND)

void stop_note_denial(struct watch *watch, struct watched_thread *thread, int errnum)
{
    // A denial or two may be another sampler's moment, or an `exec`'s. Yama logs each, so do not
    // insist.
    if (thread->denial_backoff > FIRST_DENIAL_BACKOFF || errnum == ENOEXEC) {
        struct error err;
        pid_t pid = process_pid(thread->process->process);
        if (errnum == ENOEXEC)
            fail(&err, 0, "sampler reads 64-bit programs only; profile a 64-bit build",
                 "it is a 32-bit program");
        else
            access_explain_denial(pid, errnum, &err);
        thread_read_name(&thread->probe, &thread->name);
        warning_add("process %d (%s) could not be sampled: %s\n%s", pid,
                    thread->probe.tid == pid ? thread->name.text : thread->process->name.text,
                    err.cause, err.remedy);
    }
    if (!thread->denial_backoff)
        ledger_settle(watch, thread, watch->tick.from, true);
    thread->denial_backoff =
        errnum == ENOEXEC
            ? NEVER / 4
            : CLAMP(2 * thread->denial_backoff, FIRST_DENIAL_BACKOFF, LONGEST_DENIAL_BACKOFF);
    thread->denied_until = clock_now() + thread->denial_backoff;
    thread->has_stack = thread->asleep = false;
    thread->streak = 0;
}

/** The thread also loses `afterwards`, in which we kept the CPU that it needs. */
static void charge_pause(struct watch *watch, struct watched_thread *thread, int64_t pause,
                         int64_t afterwards, int64_t now)
{
    pauses_add(&watch->pause_times, pause + afterwards);
    // Spending the average keeps the moment of the next sample apart from the stack in this one.
    thread->pauses_averaged = MIN(thread->pauses_averaged + 1, PAUSES_AVERAGED);
    thread->usual_pause += (pause + pause / 4 + afterwards + RESUME_DELAY - thread->usual_pause) /
                           thread->pauses_averaged;
    budget_spend(&thread->pauses, now, thread->usual_pause);
}

/** Returns false if the id may have passed to another thread before we seized it. */
static bool refresh_names(struct watched_thread *thread, int64_t now)
{
    if (now - thread->named_at < NAME_LIFETIME &&
        thread->request.asked_at - thread->located_at < MILLISECOND && thread->streak > 0)
        return true;
    if (!thread_read_name(&thread->probe, &thread->name))
        return false;
    thread->named_at = now;
    struct watched_process *process = thread->process;
    if (thread->probe.tid == process_pid(process->process) &&
        strcmp(thread->name.text, process->name.text) != 0) {
        process->name = thread->name;
        process->sampled = false; // Most likely an `exec`.
    }
    return true;
}

/** The part of the ticks since the request that the thread spent waiting for a CPU. */
static int64_t time_queued(const struct watch *watch, const struct stop_request *request,
                           const struct approach *approach)
{
    if (request->reason == STOP_RETAKE || approach->waited <= 0)
        return 0;
    int64_t latency = MAX(approach->stopped_at - request->asked_at, approach->waited);
    return (int64_t)((double)(watch->tick.until - request->tick.until) * (double)approach->waited /
                     (double)latency);
}

static void send_sample(struct watch *watch, struct watched_thread *thread, struct event *sample,
                        const struct approach *approach)
{
    sample->is_retake = thread->request.reason == STOP_RETAKE;
    if (sample->is_retake)
        sleeper_remember(thread, &sample->copy);
    else
        thread->activity = (struct activity){
            approach->place == PLACE_QUEUE ? ACTIVITY_RUNNABLE : ACTIVITY_RUNNING, {.number = -1}};
    sample->process_name = thread->process->name;
    sample->thread_name = thread->name;
    sample->activity = thread->activity;
    sample->time = thread->request.time;
    // The ticks that came during a long call are its own, as far as it had a CPU.
    if (approach->worked > 0)
        sample->time += (int64_t)((double)thread->request.later_time * (double)approach->worked /
                                  (double)(approach->worked + approach->waited));
    sample->is_on_our_cpu = approach->place == PLACE_OUR_CPU;
    watch->naps_on_our_cpu += ((sample->is_on_our_cpu && thread_naps(thread, watch->tick.woke_at)) -
                               watch->naps_on_our_cpu) /
                              PLACES_AVERAGED;
    ledger_add_delayed_sample(watch, thread, sample,
                              time_queued(watch, &thread->request, approach));
}

static bool is_wanted(const struct watch *watch, const struct stop_request *request,
                      enum place place)
{
    if (watch->options.wall)
        return place != PLACE_GONE;
    return place == PLACE_OWN_CPU ||
           (place == PLACE_OUR_CPU &&
            (request->tick.is_random || request->reason == STOP_DISPLACED));
}

/** Keeps what the stop has shown of the thread's habits, for the next looks at it. */
static void learn(struct watched_thread *thread, const struct hold *hold,
                  const struct approach *approach)
{
    int64_t latency = approach->stopped_at - thread->read_at;
    if (approach->place == PLACE_OUR_CPU && hold->syscall.outcome == SYSCALL_NONE)
        thread->stop_latency = 0;
    else if (approach->is_evident && latency < LONGEST_STOP_LATENCY)
        thread->stop_latency = MAX(latency - NOTICING_A_STOP - LEAVING_A_WAIT, 1);
    thread->stops_since_read++;
    thread->streak = approach->place == PLACE_OWN_CPU ? thread->streak + 1 : 0;
    if (approach->place == PLACE_QUEUE)
        thread->queued_at = approach->stopped_at;
}

/** Whether it stopped so soon, at the end of a call, that it may have entered it after the tick. */
static bool may_have_skidded(const struct hold *hold, const struct approach *approach)
{
    const struct watched_thread *thread = hold->owner;
    return approach->place == PLACE_OWN_CPU && hold->syscall.outcome == SYSCALL_RETURNED &&
           hold->syscall.result != -EINTR &&
           approach->stopped_at - thread->request.asked_at <= PROMPT_STOP;
}

static void take_sample(struct watch *watch, struct hold *hold, bool came_at_once)
{
    struct watched_thread *thread = hold->owner;
    const struct stop_request *request = &thread->request;
    struct approach approach = approach_find(watch, hold, came_at_once);
    bool wanted = is_wanted(watch, request, approach.place);
    struct event sample = watch_event(watch, thread, EVENT_SAMPLE);
    if (wanted) {
        sample.is_in_call = hold->syscall.outcome != SYSCALL_NONE;
        sample.is_in_doubt = !watch->options.wall && may_have_skidded(hold, &approach);
        sample.copy.regs = arch_context_regs(&hold->context);
        transfer_see_through_stub(hold->process, hold->tid, &sample.copy.regs);
        stack_window_copy(&thread->process->stacks, &watch->buffer, &sample);
    }
    int64_t copied_at = clock_now();
    hold_release(hold);

    // The thread may take our CPU as soon as it is free, and then the time is its own.
    int64_t released_at = MIN(clock_now(), copied_at + LONGEST_RELEASE);
    int64_t own_cpu = request->shares_our_cpu ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
    learn(thread, hold, &approach);
    watch->stats.transfers_left_short += hold->left_short;
    watch->stats.calls_left_interrupted += hold->left_interrupted;
    watch->stats.discarded_stops += !wanted;
    if (approach.place == PLACE_ASLEEP)
        thread->account.escaped += request->time;
    if (wanted && refresh_names(thread, released_at))
        send_sample(watch, thread, &sample, &approach);
    charge_pause(watch, thread, approach_pause(&approach, request, released_at),
                 own_cpu ? clock_read(CLOCK_THREAD_CPUTIME_ID) - own_cpu : 0, released_at);
}

static void serve(struct watch *watch, struct hold *hold, bool came_at_once)
{
    struct watched_thread *thread = hold->owner;
    thread->awaited = false;
    // A look in this same tick would find it where we left it, and take that for a new sample.
    thread->looked_tick = watch->tick.number;
    if (hold->stopped)
        take_sample(watch, hold, came_at_once);
    else if (hold->errnum == ENOEXEC)
        stop_note_denial(watch, thread, ENOEXEC);
}

static void spin_for(struct watch *watch, struct watched_thread *thread)
{
    // Sleeping would add our own wake-up to the pause. But a thread that waits for our CPU, or for
    // another, cannot stop while we spin.
    if (thread->request.shares_our_cpu)
        return;
    if (thread->spin_debt > 0) {
        thread->spin_debt--;
        return;
    }
    int64_t until = thread->request.asked_at + PROMPT_STOP;
    for (struct hold hold; thread->awaited && tracer_next(watch->tracer, until, until, &hold);)
        serve(watch, &hold, hold.owner == thread && clock_now() <= until);
    thread->spin_debt = thread->awaited ? thread->spin_backoff : 0;
    thread->spin_backoff =
        thread->awaited ? MIN(2 * thread->spin_backoff + 1, LONGEST_SPIN_BACKOFF) : 0;
}

void stop_request(struct watch *watch, struct watched_thread *thread, int64_t time,
                  enum stop_reason reason)
{
    if (!tracer_interrupt(watch->tracer, thread->process->process, thread->probe.tid, thread,
                          thread->located_at)) {
        int errnum = errno;
        struct task_stat stat;
        if (errnum != ESRCH && errnum != EBUSY && thread_read_stat(&thread->probe, &stat) &&
            !stat.is_exiting)
            stop_note_denial(watch, thread, errnum);
        return;
    }
    thread->request = (struct stop_request){watch->tick,
                                            thread->times,
                                            clock_now(),
                                            time,
                                            reason,
                                            !watch->stopped_one_this_tick,
                                            thread->probe.stat.processor == sched_getcpu()};
    thread->request.times.runs += thread->stops_since_read;
    thread->awaited = watch->stopped_one_this_tick = true;
    thread->denial_backoff = thread->denied_until = 0;
    spin_for(watch, thread);
}

void stop_serve_until(struct watch *watch, int64_t deadline)
{
    for (struct hold hold; watch->tracer && tracer_next(watch->tracer, 0, deadline, &hold);)
        serve(watch, &hold, false);
}

void stop_serve_ready(struct watch *watch)
{
    stop_serve_until(watch, 0);
}
