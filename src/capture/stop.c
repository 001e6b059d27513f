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
    LONGEST_SPIN_BACKOFF = 16
};

// A released thread takes about this long to run again, which we cannot see but it suffers.
#define RESUME_DELAY (15 * MICROSECOND)

#define FIRST_DENIAL_BACKOFF (20 * MILLISECOND)
#define LONGEST_DENIAL_BACKOFF (10 * SECOND)

void stop_note_denial(struct watch *watch, struct watched_thread *thread, int errnum)
{
    // One denial may be another sampler's moment. Yama logs each, so do not insist.
    if (thread->denial_backoff || errnum == ENOEXEC) {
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
}

/**
 * Whether the thread had a CPU when the tick came; if we woke on that CPU, it had. Otherwise its
 * stack shows where it was woken or pushed aside, not where it spends its CPU time.
 */
static bool was_on_cpu(const struct watched_thread *thread, const struct hold *hold,
                       const struct thread_times *stopped, int64_t stopped_at)
{
    if (thread->probe.features.schedstat && stopped->runs == thread->times.runs)
        return true;
    if (hold->syscall.outcome == SYSCALL_RETURNED && hold->syscall.result != -EINTR &&
        syscall_is_wait(&hold->syscall.call))
        return false;
    int64_t waiting_since = stopped_at - (stopped->delay - thread->times.delay);
    return waiting_since >= thread->request.tick.took_cpu_after;
}

static void charge_pause(struct watch *watch, struct watched_thread *thread, int64_t pause,
                         int64_t now)
{
    pauses_add(&watch->pause_times, pause);
    budget_spend(&thread->pauses, now, pause + pause / 4 + RESUME_DELAY);
}

static void take_sample(struct watch *watch, struct hold *hold, bool came_at_once)
{
    struct watched_thread *thread = hold->owner;
    const struct stop_request *request = &thread->request;
    int64_t stopped_at = clock_now();
    // A thread that stops at once in its own code was running, unless we had just made room for it.
    struct thread_times times = thread->times;
    bool is_evident =
        came_at_once && request->first_of_tick && hold->syscall.outcome == SYSCALL_NONE;
    bool lives = is_evident || thread_read_times(&thread->probe, &times);
    bool on_cpu = is_evident || was_on_cpu(thread, hold, &times, stopped_at);
    bool is_fair = request->tick.is_random || times.runs == thread->times.runs;
    bool is_wanted = lives && (watch->options.wall || (on_cpu && is_fair));

    struct event sample = watch_event(watch, thread, EVENT_SAMPLE);
    if (is_wanted) {
        sample.copy.regs = arch_context_regs(&hold->context);
        transfer_see_through_stub(hold->process, hold->tid, &sample.copy.regs);
        stack_window_copy(&thread->process->stacks, &watch->buffer, &sample);
    }
    hold_release(hold);

    int64_t released_at = clock_now();
    int64_t without_queueing =
        released_at - request->asked_at - (times.delay - thread->times.delay);
    charge_pause(watch, thread, MAX(without_queueing, released_at - stopped_at), released_at);
    watch->stats.transfers_left_short += hold->left_short;
    if (!on_cpu)
        thread->queued_at = released_at;
    // Reading the name also proves that the id was still this thread's.
    if (!is_wanted || !thread_read_name(&thread->probe, &thread->name))
        return;
    if (thread->probe.tid == process_pid(hold->process) &&
        strcmp(thread->name.text, thread->process->name.text) != 0) {
        thread->process->name = thread->name;
        thread->process->sampled = false; // Most likely an `exec`.
    }
    if (request->is_retake)
        sleeper_remember(thread, &sample.copy);
    else
        thread->activity =
            (struct activity){on_cpu ? ACTIVITY_RUNNING : ACTIVITY_RUNNABLE, {.number = -1}};
    sample.process_name = thread->process->name;
    sample.thread_name = thread->name;
    sample.activity = thread->activity;
    sample.is_retake = request->is_retake;
    sample.time = request->time;
    ledger_add_sample(watch, thread, &request->tick, &sample);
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
        if (errnum != ESRCH && thread_read_stat(&thread->probe, &stat) && !stat.is_exiting)
            stop_note_denial(watch, thread, errnum);
        return;
    }
    thread->request = (struct stop_request){watch->tick, clock_now(), time,
                                            !watch->stopped_one_this_tick, is_retake};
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
