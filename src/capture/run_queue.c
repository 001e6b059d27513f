#include "capture/run_queue.h"

#include "target/sleep_clock.h"

#include <sched.h>

/** When a thread that waits for our CPU last ran on it, on our clock; 0 if that is unknown. */
static int64_t last_ran_here(struct watch *watch, const struct task_sched *sched, int cpu)
{
    struct compared_clock *here = &watch->scheduler_clock;
    if (here->tick != watch->tick.number || here->cpu != cpu)
        *here = (struct compared_clock){watch->tick.number, cpu, sleep_clock_compare_here()};
    return sched->last_ran && here->clock.compared_at ? sched->last_ran + here->clock.behind : 0;
}

/** A thread that has a CPU has been given one once more than it has left one. */
static bool has_left_cpu(struct watched_thread *thread, const struct task_sched *sched)
{
    // The kernel counts no run for a thread that was preempted on its way to sleep.
    struct thread_times times;
    if (sched->switches > thread->times.runs + thread->uncounted_runs &&
        thread_read_times(&thread->probe, &times) &&
        sched->switches > times.runs + thread->uncounted_runs)
        thread->uncounted_runs = sched->switches - times.runs;
    return sched->switches == thread->times.runs + thread->uncounted_runs;
}

static enum standing ask_scheduler(struct watch *watch, struct watched_thread *thread)
{
    struct task_sched sched;
    if (!thread_read_sched(&thread->probe, &sched))
        return STANDING_UNKNOWN;
    int cpu = sched_getcpu();
    if (thread->probe.stat.processor != cpu || !sched.last_ran)
        return !thread->stops_since_read && has_left_cpu(thread, &sched) ? STANDING_QUEUED
                                                                         : STANDING_UNKNOWN;
    int64_t ran = last_ran_here(watch, &sched, cpu);
    const struct tick *tick = &watch->tick;
    if (ran >= tick->due_at && ran <= tick->due_at + tick->allowance)
        return STANDING_DISPLACED;
    bool made_way = ran >= tick->due_at && ran <= tick->woke_at + tick->allowance;
    return !ran || made_way ? STANDING_UNKNOWN : STANDING_QUEUED;
}

enum standing run_queue_standing(struct watch *watch, struct watched_thread *thread)
{
    if (!thread->probe.features.schedstat)
        return STANDING_UNKNOWN;
    if (thread->times.runs == 0)
        return STANDING_QUEUED;
    // A CPU with one thread may go without ticks, so ask the rest only of a thread that shares one.
    if (thread->read_at - thread->queued_at > RECENTLY)
        return STANDING_UNKNOWN;
    if (thread->read_at - thread->changed_at > watch->ticker.scheduler_tick * 3 / 2)
        return STANDING_QUEUED;
    // On our CPU, a stop cannot tell who took that from it. On another, asking delays the stop,
    // which pays only where nearly all stops would be in vain.
    if (thread->probe.stat.processor != sched_getcpu() &&
        (watch->options.wall || !thread_is_in_saturation(watch, thread)))
        return STANDING_UNKNOWN;
    enum standing standing = ask_scheduler(watch, thread);
    if (standing == STANDING_QUEUED)
        thread->queued_at = thread->read_at;
    return standing;
}

enum standing run_queue_standing_here(struct watch *watch, struct watched_thread *thread)
{
    // On another CPU it has gone on since the tick was due, and no stop can show where it was.
    return thread->probe.stat.processor == sched_getcpu() ? ask_scheduler(watch, thread)
                                                          : STANDING_UNKNOWN;
}
