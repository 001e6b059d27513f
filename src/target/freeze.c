#include "target/freeze.h"

#include "base/clock.h"
#include "target/access.h"
#include "target/activity.h"
#include "target/disturbance.h"
#include "target/timed_wait.h"

#include <errno.h>

#define FIRST_WAIT (20 * MILLISECOND)
#define LONGEST_WAIT (640 * MILLISECOND)
#define PATIENCE (10 * SECOND)

enum {
    BATCH = 128
};

static struct thread_glance glance_at(struct process *process, pid_t tid,
                                      struct thread_features features)
{
    struct thread_glance thread = {tid};
    struct thread_probe probe = thread_probe_make(process, tid, features);
    thread.position = thread_read_position(&probe, &thread.block);
    thread_probe_close(&probe, false);
    thread.minds_stop =
        thread.position == THREAD_BLOCKED &&
        !activity_survives_stop(&(struct activity){ACTIVITY_SLEEP, thread.block.call});
    return thread;
}

static int reluctance(const struct thread_glance *thread)
{
    return thread->minds_stop ? 2 : thread->position != THREAD_BLOCKED;
}

static int by_reluctance(const void *left, const void *right)
{
    return reluctance(left) - reluctance(right);
}

GArray *freeze_survey(struct process *process)
{
    GArray *threads = g_array_new(false, false, sizeof(struct thread_glance));
    struct thread_features features = thread_detect_features(process);
    g_autoptr(GArray) tids = process_list_threads(process);
    for (unsigned index = 0; index < tids->len; index++) {
        struct thread_glance thread =
            glance_at(process, g_array_index(tids, pid_t, index), features);
        g_array_append_val(threads, thread);
    }
    g_array_sort(threads, by_reluctance);
    return threads;
}

bool freeze_is_denied(struct process *process, pid_t tid, int errnum, struct error *err)
{
    struct task_stat stat;
    if (errnum == ESRCH || !process_read_thread_stat(process, tid, &stat) || stat.state == 'Z' ||
        stat.state == 'X')
        return false;
    access_explain_denial(tid, errnum, err);
    return true;
}

int64_t freeze_end(struct frozen *frozen)
{
    if (!frozen->holds)
        return frozen->longest_pause;
    // Waits that take time to mend come last.
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (unsigned index = frozen->holds->len; index-- > 0;) {
        struct hold *hold = &g_array_index(frozen->holds, struct hold, index);
        struct timed_wait wait;
        if (hold->tracer && timed_wait_find(hold, &wait)) {
            g_ptr_array_add(waiting, hold);
            continue;
        }
        if (hold->syscall.outcome == SYSCALL_RETURNED)
            inject_reenter_syscall(hold);
        if (hold->tracer)
            hold_release(hold);
    }
    for (unsigned index = 0; index < waiting->len; index++)
        injector_release(frozen->injector, waiting->pdata[index], frozen->all_held_at);
    g_array_unref(g_steal_pointer(&frozen->holds));
    return frozen->longest_pause = MAX(frozen->longest_pause, clock_now() - frozen->since);
}

struct attempt {
    const struct injector *injector;
    GHashTable *seen; // Thread ids.
    struct frozen *frozen;
    struct error *err;
};

static bool interrupt(struct attempt *attempt, pid_t tid, int64_t seen_at)
{
    struct process *process = attempt->injector->process;
    return !g_hash_table_add(attempt->seen, GINT_TO_POINTER(tid)) ||
           tracer_interrupt(attempt->injector->tracer, process, tid, NULL, seen_at) ||
           !freeze_is_denied(process, tid, errno, attempt->err);
}

static bool gather(struct attempt *attempt, int64_t deadline)
{
    for (struct hold hold; tracer_next(attempt->injector->tracer, 0, deadline, &hold);) {
        disturbance_warn(&hold);
        if (hold.stopped && hold_keep(&hold))
            g_array_append_val(attempt->frozen->holds, hold);
    }
    return tracer_pending(attempt->injector->tracer) == 0 ||
           fail(attempt->err, 0,
                "it may be in vfork or waiting for a disk: `sampler dump` shows where",
                "a thread of process %d does not stop", process_pid(attempt->injector->process));
}

static bool hold_everyone(struct attempt *attempt, int64_t wait)
{
    struct process *process = attempt->injector->process;
    g_autoptr(GArray) threads = freeze_survey(process);
    for (unsigned index = 0; index < threads->len; index++) {
        const struct thread_glance *thread = &g_array_index(threads, struct thread_glance, index);
        if (thread->minds_stop)
            timeouts_note(attempt->injector->timeouts, thread->tid);
    }
    bool going = true;
    attempt->frozen->since = clock_now();
    // Sleepers come first, which keeps the pause of the running threads short.
    for (unsigned index = 0; going && index < threads->len; index++) {
        const struct thread_glance *thread = &g_array_index(threads, struct thread_glance, index);
        // A second look at each thread would lengthen the pause of all.
        going =
            interrupt(attempt, thread->tid, thread->position == THREAD_EXITING ? 0 : clock_now());
        // Each wait goes through the traced threads, newest first, so it is quick only in batches.
        if (going && thread->position == THREAD_BLOCKED &&
            tracer_pending(attempt->injector->tracer) == BATCH)
            going = gather(attempt, clock_now() + wait);
    }
    // Until a thread has stopped it may start another, and a list taken while one exits has gaps.
    int64_t deadline = clock_now() + wait;
    for (bool is_whole = false; going && !is_whole;) {
        unsigned known = g_hash_table_size(attempt->seen);
        struct task_stat before = {0};
        going = gather(attempt, deadline) &&
                (process_read_stat(process, &before) ||
                 fail(attempt->err, ESRCH, NULL, "cannot stop process %d", process_pid(process)));
        g_autoptr(GArray) tids = process_list_threads(process);
        for (unsigned index = 0; going && index < tids->len; index++)
            going = interrupt(attempt, g_array_index(tids, pid_t, index), 0);
        bool has_gaps = tids->len < (unsigned)before.threads;
        if (going && has_gaps && clock_now() >= deadline)
            going = fail(attempt->err, 0, "try again", "cannot list the threads of process %d",
                         process_pid(process));
        is_whole = !has_gaps && known == g_hash_table_size(attempt->seen);
    }
    return going &&
           (attempt->frozen->holds->len > 0 ||
            fail(attempt->err, ESRCH, NULL, "cannot stop process %d", process_pid(process)));
}

bool freeze(const struct injector *injector, struct frozen *frozen, struct error *err)
{
    int64_t deadline = clock_now() + PATIENCE;
    frozen->injector = injector;
    for (int64_t wait = FIRST_WAIT;; wait = MIN(2 * wait, LONGEST_WAIT)) {
        g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
        frozen->holds = g_array_new(false, false, sizeof(struct hold));
        frozen->since = clock_now();
        if (injector->sole)
            return g_array_append_vals(frozen->holds, injector->sole, 1);
        bool is_whole = hold_everyone(&(struct attempt){injector, seen, frozen, err}, wait);
        frozen->all_held_at = clock_now();
        if (is_whole)
            return premises_check_program(&injector->premises, injector->process, err);
        freeze_end(frozen);

        // The next attempt waits until the slow thread has come, so that it stops nobody in vain.
        for (struct hold hold; tracer_next(injector->tracer, 0, deadline, &hold);)
            injector_release(injector, &hold, clock_now());
        if (clock_now() >= deadline || !process_is_alive(injector->process))
            return false;
        g_usleep((gulong)(wait / MICROSECOND));
    }
}
