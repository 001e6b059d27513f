#include "target/tracer.h"

#include "base/clock.h"
#include "target/children.h"
#include "target/disturbance.h"
#include "target/peers.h"
#include "target/procfs.h"
#include "target/seized.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

// A thread that we interrupted and then leave may see EINTR, so give a busy machine time to run it.
#define PARTING_WAIT (250 * MILLISECOND)

// An interrupt can be lost while a thread with siblings calls `exec`. It would then stay traced.
#define REMINDER_INTERVAL (20 * MILLISECOND)

// Beyond this we were held up, and the thread may have begun to dump core since it was seen.
#define FRESH_LOOK (60 * MICROSECOND)

struct tracer {
    struct seized_set *seized;
    int64_t reminded_at;
};

struct tracer *tracer_create(void)
{
    struct tracer *tracer = g_new0(struct tracer, 1);
    tracer->seized = seized_set_create();
    peers_join();
    return tracer;
}

void tracer_destroy(struct tracer *tracer)
{
    if (!tracer)
        return;
    int64_t deadline = clock_now() + PARTING_WAIT;
    for (struct hold hold; tracer_next(tracer, 0, deadline, &hold);)
        hold_release(&hold);
    seized_set_destroy(tracer->seized);
    peers_leave();
    g_free(tracer);
}

static void interrupt(const struct seized *thread)
{
    // If it has just called `exec`, it has its process's id.
    if (ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) != 0)
        ptrace(PTRACE_INTERRUPT, process_pid(thread->process), NULL, NULL);
}

/** An interrupt would cut a core dump short. Once seized, a thread stops before it begins one. */
static void interrupt_unless_exiting(const struct seized *thread)
{
    struct task_stat stat;
    if (!process_read_thread_stat(thread->process, thread->tid, &stat) || !stat.is_exiting)
        interrupt(thread);
}

bool tracer_interrupt(struct tracer *tracer, struct process *process, pid_t tid, void *owner,
                      int64_t seen_at)
{
    seized_reap_meanwhile(tracer->seized);
    if (!peers_seize(tid))
        return false;
    struct seized thread = {tid, process_ref(process), owner};
    if (clock_now() - seen_at <= FRESH_LOOK)
        interrupt(&thread);
    else
        interrupt_unless_exiting(&thread);
    seized_add(tracer->seized, &thread);
    return true;
}

unsigned tracer_pending(const struct tracer *tracer)
{
    return seized_count(tracer->seized);
}

void tracer_abandon(struct tracer *tracer, pid_t tid)
{
    seized_abandon(tracer->seized, tid);
}

void hold_decode(struct hold *hold, int status)
{
    bool is_event = status >> 8 == PTRACE_EVENT_STOP;
    hold->signal = is_event ? 0 : status;
    hold->job_control = is_event && (status & 0xff) != SIGTRAP;
    hold->stopped = true;
}

void hold_take(struct hold *hold, int status)
{
    hold_decode(hold, status);
    if (!arch_read_context(hold->tid, &hold->context)) {
        hold->errnum = errno;
        hold_release(hold);
        return;
    }
    hold->errnum = 0;
    hold->syscall = arch_stopped_syscall(hold->tid, &hold->context);
    disturbance_repair(hold);
}

/**
 * We may be held up between seizing a thread and interrupting it. If it calls `exec` meanwhile, it
 * must not get further than the end of that call, where its privilege can still be restored.
 */
static void stop_after_exec(struct tracer *tracer, const struct seized *thread, pid_t tid)
{
    children_consume_stop(tid);
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    ptrace(PTRACE_CONT, tid, NULL, NULL);
    seized_add(tracer->seized, thread);
}

static bool poll_once(struct tracer *tracer, struct hold *hold)
{
    for (;;) {
        // WNOWAIT leaves a signal with its thread, which then gets it even if we are killed.
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD);
        struct seized thread = {.abandoned = true};
        bool known = info.si_pid ? seized_take(tracer->seized, info.si_pid, &thread)
                                 : seized_take_reaped(tracer->seized, &thread);
        if (!known && !info.si_pid)
            return false;
        if (known && info.si_code == CLD_TRAPPED && info.si_status >> 8 == PTRACE_EVENT_EXEC) {
            stop_after_exec(tracer, &thread, info.si_pid);
            continue;
        }

        *hold = (struct hold){.process = thread.process,
                              .owner = thread.owner,
                              .tracer = tracer,
                              .tid = info.si_pid ? info.si_pid : thread.tid,
                              .errnum = ESRCH};
        if (info.si_code == CLD_TRAPPED && known)
            hold_take(hold, info.si_status);
        else if (info.si_pid && !children_reap(info.si_pid) && !known)
            return false; // Stopped for another user of ptrace on this thread.
        if (thread.abandoned)
            hold_release(hold);
        process_unref(thread.process);
        if (!thread.abandoned)
            return true;
    }
}

bool tracer_next(struct tracer *tracer, int64_t spin_until, int64_t deadline, struct hold *hold)
{
    while (tracer_pending(tracer) > 0) {
        if (poll_once(tracer, hold))
            return true;
        int64_t now = clock_now();
        if (now < spin_until)
            continue;
        if (now - tracer->reminded_at > REMINDER_INTERVAL) {
            tracer->reminded_at = now;
            seized_visit_overdue(tracer->seized, interrupt_unless_exiting);
        }
        if (now >= deadline)
            break;
        children_await_change(deadline - now);
    }
    if (tracer_pending(tracer) > 0)
        seized_reap_meanwhile(tracer->seized);
    return false;
}

bool hold_keep(struct hold *hold)
{
    // A stop is reported until it is consumed, and consuming one with a signal could lose that.
    if (!hold->signal) {
        children_consume_stop(hold->tid);
        seized_keep(hold->tracer->seized, hold->tid);
        return true;
    }
    hold->stopped = false;
    ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL);
    ptrace(PTRACE_CONT, hold->tid, NULL, hold->signal);
    seized_add(hold->tracer->seized,
               &(struct seized){hold->tid, process_ref(hold->process), hold->owner});
    return false;
}

void hold_release(struct hold *hold)
{
    if (!hold->stopped)
        return;
    hold->stopped = false;
    // This fails only if the thread was killed while we held it. It is then ours to reap.
    if (ptrace(PTRACE_DETACH, hold->tid, NULL, hold->signal) != 0 && hold->tracer)
        seized_add(hold->tracer->seized,
                   &(struct seized){hold->tid, process_ref(hold->process), .abandoned = true});
}
