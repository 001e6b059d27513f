#include "capture/stop.h"

#include "base/clock.h"
#include "base/warning.h"
#include "capture/ledger.h"
#include "capture/sleeper.h"
#include "target/access.h"
#include "target/transfer.h"

#include <errno.h>
#include <string.h>

// A thread on another CPU stops well within this. Sleeping instead would add our own wake-up.
#define SPIN (60 * MICROSECOND)
enum {
    PAUSES_AVERAGED = 128,
    LONGEST_SPIN_BACKOFF = 16
};

// A released thread takes about this long to run again, which we cannot see but it suffers.
#define RESUME_DELAY (15 * MICROSECOND)

#define NOTICING_A_STOP (10 * MICROSECOND)
#define LONGEST_STOP_LATENCY (3 * SPIN)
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

/** Where a stopped thread was when the tick came. */
enum place {
    PLACE_OWN_CPU,
    PLACE_OUR_CPU, // We pushed it aside by waking.
    PLACE_QUEUE,   // Its stack shows where it was woken or preempted, not where it spends time.
    PLACE_GONE,
};

/** How a thread spent the time from our request to its stop, apart from being held. */
struct approach {
    int64_t waited; // For a CPU.
    int64_t worked; // In a system call that went on in spite of the interrupt.
};

static enum place find_place(const struct watch *watch, struct watched_thread *thread,
                             const struct hold *hold, int64_t stopped_at, struct approach *approach)
{
    const struct stop_request *request = &thread->request;
    struct thread_times times;
    if (!thread_read_times(&thread->probe, &times))
        return PLACE_GONE;
    bool kept_cpu = thread->probe.features.schedstat && times.runs == request->times.runs;
    approach->waited = kept_cpu ? 0 : times.delay - request->times.delay;
    int64_t unexplained = stopped_at - request->asked_at - approach->waited;
    if (hold->syscall.outcome == SYSCALL_RETURNED && unexplained > SPIN)
        approach->worked = CLAMP(times.cpu - request->times.cpu, 0, unexplained);
    if (kept_cpu || approach->worked > watch->ticker.scheduler_tick)
        return PLACE_OWN_CPU;
    if (hold->syscall.outcome == SYSCALL_RETURNED && hold->syscall.result != -EINTR &&
        syscall_is_wait(&hold->syscall.call))
        return PLACE_QUEUE;
    if (!thread->probe.features.schedstat)
        return PLACE_OWN_CPU;
    return stopped_at - approach->waited >= request->tick.took_cpu_after ? PLACE_OUR_CPU
                                                                         : PLACE_QUEUE;
}

static void charge_pause(struct watch *watch, struct watched_thread *thread, int64_t pause,
                         int64_t now)
{
    pauses_add(&watch->pause_times, pause);
    // Spending the average keeps the moment of the next sample apart from the stack in this one.
    thread->pauses_averaged = MIN(thread->pauses_averaged + 1, PAUSES_AVERAGED);
    thread->usual_pause +=
        (pause + pause / 4 + RESUME_DELAY - thread->usual_pause) / thread->pauses_averaged;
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

static void send_sample(struct watch *watch, struct watched_thread *thread, struct event *sample,
                        enum place place)
{
    if (thread->request.is_retake)
        sleeper_remember(thread, &sample->copy);
    else
        thread->activity = (struct activity){
            place == PLACE_QUEUE ? ACTIVITY_RUNNABLE : ACTIVITY_RUNNING, {.number = -1}};
    sample->process_name = thread->process->name;
    sample->thread_name = thread->name;
    sample->activity = thread->activity;
    sample->is_retake = thread->request.is_retake;
    sample->time = thread->request.time;
    ledger_add_sample(watch, thread, sample);
}

static void take_sample(struct watch *watch, struct hold *hold, bool came_at_once)
{
    struct watched_thread *thread = hold->owner;
    const struct stop_request *request = &thread->request;
    int64_t stopped_at = clock_now();
    struct approach approach = {0};
    // A thread that stops at once in its own code was running, unless we had just made room for it.
    bool is_evident =
        came_at_once && request->first_of_tick && hold->syscall.outcome == SYSCALL_NONE;
    enum place place =
        is_evident ? PLACE_OWN_CPU : find_place(watch, thread, hold, stopped_at, &approach);
    bool is_wanted = watch->options.wall ? place != PLACE_GONE
                                         : place == PLACE_OWN_CPU ||
                                               (place == PLACE_OUR_CPU && request->tick.is_random);

    struct event sample = watch_event(watch, thread, EVENT_SAMPLE);
    if (is_wanted) {
        sample.copy.regs = arch_context_regs(&hold->context);
        transfer_see_through_stub(hold->process, hold->tid, &sample.copy.regs);
        stack_window_copy(&thread->process->stacks, &watch->buffer, &sample);
    }
    int64_t copied_at = clock_now();
    hold_release(hold);

    // The thread may take our CPU as soon as it is free, and then the time is its own.
    int64_t now = clock_now(), released_at = MIN(now, copied_at + LONGEST_RELEASE);
    int64_t displaced = place == PLACE_OUR_CPU ? request->asked_at - request->tick.woke_at : 0;
    int64_t held_since =
        MAX(request->asked_at + approach.waited + approach.worked, request->missed_at);
    charge_pause(watch, thread, displaced + released_at - MIN(held_since, stopped_at), released_at);
    if (approach.worked > 0)
        thread->request.time += (int64_t)((double)request->later_time * (double)approach.worked /
                                          (double)(approach.worked + approach.waited));

    watch->stats.transfers_left_short += hold->left_short;
    if (place == PLACE_OUR_CPU && hold->syscall.outcome == SYSCALL_NONE)
        thread->stop_latency = 0;
    else if (is_evident && stopped_at - thread->read_at < LONGEST_STOP_LATENCY)
        thread->stop_latency = MAX(stopped_at - thread->read_at - NOTICING_A_STOP, 1);
    thread->stops_since_read++;
    thread->streak = place == PLACE_OWN_CPU ? thread->streak + 1 : 0;
    if (place == PLACE_QUEUE)
        thread->queued_at = released_at;
    if (is_wanted && refresh_names(thread, released_at))
        send_sample(watch, thread, &sample, place);
}

static void serve(struct watch *watch, struct hold *hold, bool came_at_once)
{
    struct watched_thread *thread = hold->owner;
    thread->awaited = false;
    if (hold->stopped)
        take_sample(watch, hold, came_at_once);
    else if (hold->errnum == ENOEXEC)
        stop_note_denial(watch, thread, ENOEXEC);
}

static void spin_for(struct watch *watch, struct watched_thread *thread)
{
    // On a CPU that it shares with us, the thread cannot stop while we spin.
    if (!watch->may_spin || thread->spin_debt > 0) {
        thread->spin_debt -= thread->spin_debt > 0;
        return;
    }
    int64_t until = thread->request.asked_at + SPIN;
    for (struct hold hold; thread->awaited && tracer_next(watch->tracer, until, until, &hold);)
        serve(watch, &hold, hold.owner == thread && clock_now() <= until);
    thread->spin_debt = thread->awaited ? thread->spin_backoff : 0;
    thread->spin_backoff =
        thread->awaited ? MIN(2 * thread->spin_backoff + 1, LONGEST_SPIN_BACKOFF) : 0;
}

void stop_request(struct watch *watch, struct watched_thread *thread, int64_t time, bool is_retake)
{
    if (!tracer_interrupt(watch->tracer, thread->process->process, thread->probe.tid, thread)) {
        int errnum = errno;
        struct task_stat stat;
        if (errnum != ESRCH && errnum != EBUSY && thread_read_stat(&thread->probe, &stat) &&
            !stat.is_exiting)
            stop_note_denial(watch, thread, errnum);
        return;
    }
    thread->request = (struct stop_request){
        watch->tick, thread->times, clock_now(), time, !watch->stopped_one_this_tick, is_retake};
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
