#include "target/inject.h"

#include "base/clock.h"
#include "target/disturbance.h"
#include "target/freeze.h"

#include <errno.h>

#define STOP_WAIT (500 * MILLISECOND)
#define DENIAL_PATIENCE (500 * MILLISECOND)
#define FIRST_REST (200 * MICROSECOND)
#define LONGEST_REST (20 * MILLISECOND)

enum {
    // Before this round, threads whose wait a stop would disturb are left alone if there are
    // others.
    ROUNDS_OF_RESTRAINT = 10
};

enum outcome {
    DONE,
    FAILED,
    OUTDATED,
    UNSUITED,
    DENIED,
};

static enum outcome try_held(const struct injector *injector, struct hold *hold,
                             struct injection *injection, struct error *err)
{
    if (hold->job_control) {
        fail(err, 0, "continue it with `kill -CONT`", "process %d is stopped",
             process_pid(hold->process));
        return FAILED;
    }
    if (!injector->sole && hold->stopped &&
        !premises_check(&injector->premises, hold->process, hold->tid, err))
        return OUTDATED;
    SCOPED(maps_guard) struct maps *maps = maps_read(hold->process);
    uint64_t frame = maps && hold->stopped && !hold->signal
                         ? inject_find_room(hold, maps, injection->plan.step[0].function)
                         : 0;
    if (!frame || (injector->suits && !injector->suits(hold, injector->context)))
        return UNSUITED;
    return inject_into(hold, frame, injection, err) ? DONE : FAILED;
}

void injector_release(const struct injector *injector, struct hold *hold, int64_t held_at)
{
    disturbance_warn(hold);
    if (timeouts_take(injector->timeouts, hold, held_at)) {
        timeouts_resume(injector->timeouts, hold);
        inject_reenter_syscall(hold);
    }
    hold_release(hold);
}

static enum outcome try_thread(const struct injector *injector, const struct thread_glance *thread,
                               struct injection *injection, struct error *err)
{
    pid_t tid = thread->tid;
    if (thread->minds_stop)
        timeouts_note(injector->timeouts, tid);
    if (!tracer_interrupt(injector->tracer, injector->process, tid, NULL, 0))
        return freeze_is_denied(injector->process, tid, errno, err) ? DENIED : UNSUITED;
    // Any slow thread of an earlier try will serve as well.
    SCOPED(hold_release) struct hold hold = {0};
    if (!tracer_next(injector->tracer, 0, clock_now() + STOP_WAIT, &hold))
        return UNSUITED;
    disturbance_warn(&hold);
    bool is_timed = timeouts_take(injector->timeouts, &hold, clock_now());
    enum outcome outcome = try_held(injector, &hold, injection, err);
    // After a failure, the thread may still be in the call stub.
    if (is_timed && outcome != FAILED) {
        timeouts_resume(injector->timeouts, &hold);
        timeouts_remember(injector->timeouts, &hold);
    }
    if (outcome == DONE || (is_timed && outcome != FAILED))
        inject_reenter_syscall(&hold);
    return outcome;
}

static enum outcome try_round(const struct injector *injector, int round, int64_t deadline,
                              struct injection *injection, struct error *err)
{
    g_autoptr(GArray) threads = freeze_survey(injector->process);
    enum outcome outcome = UNSUITED;
    for (unsigned index = 0; outcome == UNSUITED && index < threads->len; index++) {
        const struct thread_glance *thread = &g_array_index(threads, struct thread_glance, index);
        if (clock_now() >= deadline ||
            (index > 0 && round < ROUNDS_OF_RESTRAINT && thread->minds_stop))
            break;
        outcome = try_thread(injector, thread, injection, err);
    }
    for (struct hold hold; tracer_next(injector->tracer, 0, clock_now() + STOP_WAIT, &hold);)
        injector_release(injector, &hold, clock_now());
    return outcome;
}

bool inject(const struct injector *injector, struct injection *injection, struct error *err)
{
    pid_t pid = process_pid(injector->process);
    fail(err, 0, "`sampler dump` shows where its threads are; try again when they have moved on",
         "no thread of process %d came to a place where it can safely make a call", pid);
    if (injector->sole)
        return try_held(injector, injector->sole, injection, err) == DONE;

    int64_t deadline = clock_now() + injector->patience, rest = FIRST_REST;
    for (int round = 0; clock_now() < deadline; round++) {
        enum outcome outcome = try_round(injector, round, deadline, injection, err);
        if (outcome == DONE || outcome == FAILED || outcome == OUTDATED)
            return outcome == DONE;
        if (outcome == DENIED) // Another tracer may be brief.
            deadline = MIN(deadline, clock_now() + DENIAL_PATIENCE);
        if (!process_is_alive(injector->process))
            return fail(err, ESRCH, NULL, "cannot make a call in process %d", pid);
        g_usleep((gulong)(rest / MICROSECOND));
        rest = MIN(rest + rest / 8, LONGEST_REST);
    }
    return false;
}

struct errand {
    struct process *process;
    bool (*job)(struct injector *injector, void *context);
    void *context;
};

static void *run_errand(void *data)
{
    const struct errand *errand = data;
    SCOPED(tracer_guard) struct tracer *tracer = tracer_create();
    SCOPED(timeouts_guard) struct timeouts *timeouts = timeouts_create(errand->process);
    struct injector injector = {errand->process, tracer, timeouts, .patience = INJECT_PATIENCE,
                                .premises = premises_take(errand->process)};
    return GINT_TO_POINTER(errand->job(&injector, errand->context));
}

bool injector_run(struct process *process, bool (*job)(struct injector *injector, void *context),
                  void *context)
{
    return g_thread_join(
        g_thread_new("inject", run_errand, &(struct errand){process, job, context}));
}
