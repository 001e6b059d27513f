#include "capture/approach.h"

#include <errno.h>

// From our request until a thread on our CPU gets it back, if no other is waiting.
#define HANDOVER (20 * MICROSECOND)

// A tick that has taken longer has let other threads run meanwhile.
#define LONGEST_TURN (4 * MILLISECOND)

/** For a thread that has waited for a CPU: whether it lost it only after the sample's moment. */
static enum place place_after_wait(const struct hold *hold, const struct stop_request *request,
                                   const struct approach *approach)
{
    if (request->reason == STOP_DISPLACED)
        return PLACE_OUR_CPU;
    // We learn of a stop late, so this errs on the late side by more than we wake late. If it errs
    // by much, we were waiting for a CPU ourselves, and cannot tell.
    int64_t waited_from = approach->stopped_at - approach->waited;
    if (waited_from > request->asked_at + approach->worked + request->tick.allowance + PROMPT_STOP)
        return PLACE_QUEUE;
    if (request->shares_our_cpu) {
        int64_t came_at = MAX(request->tick.woke_at, request->asked_at - LONGEST_TURN);
        return waited_from >= came_at ? PLACE_OUR_CPU : PLACE_QUEUE;
    }
    // Only inside a call can a thread lose its CPU between the interrupt and the stop.
    bool was_in_call = hold->syscall.outcome != SYSCALL_NONE;
    return was_in_call && waited_from >= request->asked_at ? PLACE_OWN_CPU : PLACE_QUEUE;
}

static enum place find_place(const struct watch *watch, const struct hold *hold,
                             struct approach *approach)
{
    struct watched_thread *thread = hold->owner;
    const struct stop_request *request = &thread->request;
    struct thread_times times;
    if (!thread_read_times(&thread->probe, &times))
        return PLACE_GONE;
    bool kept_cpu = thread->probe.features.schedstat && times.runs == request->times.runs;
    approach->waited = kept_cpu ? 0 : times.delay - request->times.delay;
    int64_t latency = approach->stopped_at - request->asked_at;
    int64_t unexplained = latency - approach->waited;
    if (hold->syscall.outcome == SYSCALL_RETURNED && unexplained > PROMPT_STOP)
        approach->worked = CLAMP(times.cpu - request->times.cpu, 0, unexplained);
    // It may have got its CPU between our look and the interrupt, and then has run for longer.
    bool had_begun = !request->shares_our_cpu && hold->syscall.outcome == SYSCALL_NONE &&
                     latency <= PROMPT_STOP && times.cpu - request->times.cpu > latency;
    if (kept_cpu || had_begun || approach->worked > watch->ticker.scheduler_tick)
        return PLACE_OWN_CPU;
    bool has_returned = hold->syscall.outcome == SYSCALL_RETURNED && hold->syscall.result != -EINTR;
    if (has_returned && syscall_is_wait(&hold->syscall.call))
        return PLACE_QUEUE;
    if (hold->syscall.outcome != SYSCALL_NONE && !watch->options.wall) {
        // One that we displaced in a brief call needs a single run to stop. With more, it had a
        // turn before our interrupt, and the call is only where it gave the CPU back.
        if (request->shares_our_cpu && times.runs > request->times.runs + 1 && !approach->worked)
            return PLACE_QUEUE;
        // It has slept. Where CPUs are idle, it stands for the wait's slow wake-up, which no stop
        // can catch.
        if (!request->shares_our_cpu && !has_returned && thread_is_in_saturation(watch, thread))
            return PLACE_ASLEEP;
    }
    return thread->probe.features.schedstat ? place_after_wait(hold, request, approach)
                                            : PLACE_OWN_CPU;
}

struct approach approach_find(const struct watch *watch, const struct hold *hold, bool came_at_once)
{
    const struct watched_thread *thread = hold->owner;
    struct approach approach = {PLACE_OWN_CPU, clock_now()};
    // A thread that stops at once in its own code was running, unless we had just made room for it.
    approach.is_evident =
        came_at_once && thread->request.first_of_tick && hold->syscall.outcome == SYSCALL_NONE;
    if (!approach.is_evident)
        approach.place = find_place(watch, hold, &approach);
    return approach;
}

int64_t approach_pause(const struct approach *approach, const struct stop_request *request,
                       int64_t released_at)
{
    // A thread that we pushed aside has been waiting for us since we woke.
    int64_t displaced =
        approach->place == PLACE_OUR_CPU
            ? MIN(request->asked_at - request->tick.woke_at + HANDOVER, approach->waited)
            : 0;
    int64_t held_since = MAX(request->asked_at + approach->waited - displaced + approach->worked,
                             request->missed_at);
    return displaced + released_at - MIN(held_since, approach->stopped_at);
}
