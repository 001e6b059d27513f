#include "target/follower.h"

#include "base/clock.h"
#include "base/warning.h"
#include "target/access.h"
#include "target/children.h"
#include "target/maps.h"
#include "target/privilege.h"
#include "target/procfs.h"
#include "target/timeouts.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
              PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT,
    SYSCALL_STOP = SIGTRAP | 0x80,
    // Only a stop at every system call shows an `exec` beforehand, and that is slow. So it is done
    // for this many calls of a process that is new, and of one that has just started another.
    CALLS_WHEN_NEW = 256,
    CALLS_AFTER_FORK = 64,
};

enum phase {
    RUNNING,
    IN_EXEC,
    LOADING,
};

enum job_control {
    NOT_STOPPED,
    STOPPED,
    CONTINUED, // It may yet be the thread that takes the SIGCONT.
};

struct followed {
    pid_t tid;
    struct process *process;
    enum phase phase;
    unsigned calls_to_watch;
    bool is_last_of_loader; // The call that it is in.
    uint64_t loader_start, loader_end;
    enum job_control job_control;
    struct timeouts *timeouts; // Made on first need.
};

struct follower {
    struct follower_events events;
    pid_t root;
    GHashTable *threads; // Of struct followed, by id.
    GThread *thread;
    GAsyncQueue *outcome; // Of the first seize: an errno, plus 1.
    atomic_bool stopping;
};

static void followed_free(void *data)
{
    struct followed *thread = data;
    timeouts_destroy(thread->timeouts);
    process_unref(thread->process);
    g_free(thread);
}

static struct followed *find(const struct follower *self, pid_t tid)
{
    return g_hash_table_lookup(self->threads, GINT_TO_POINTER(tid));
}

static struct followed *add(struct follower *self, pid_t tid, struct process *process,
                            unsigned calls_to_watch)
{
    struct followed *thread = g_new(struct followed, 1);
    *thread = (struct followed){tid, process, RUNNING, calls_to_watch};
    g_hash_table_insert(self->threads, GINT_TO_POINTER(tid), thread);
    return thread;
}

/** A new thread may stop before or after the one that made it says so. NULL if it is unreadable. */
static struct followed *find_or_add(struct follower *self, pid_t tid)
{
    struct followed *known = find(self, tid);
    if (known)
        return known;
    g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
    g_autofree char *status = procfs_read(AT_FDCWD, path, NULL);
    if (!status || procfs_number(status, "TracerPid", 10, 0) != gettid())
        return NULL;
    pid_t pid = (pid_t)procfs_number(status, "Tgid", 10, 0);
    struct followed *first = find(self, pid);
    if (pid != tid)
        return first ? add(self, tid, process_ref(first->process), 0) : NULL;

    struct process *child = process_open(pid, NULL);
    struct followed *parent = find(self, (pid_t)procfs_number(status, "PPid", 10, 0));
    if (child && parent)
        self->events.forked(self->events.context, parent->process, child);
    return child ? add(self, tid, child, CALLS_WHEN_NEW) : NULL;
}

static void let_go(struct follower *self, pid_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, NULL, signal);
    g_hash_table_remove(self->threads, GINT_TO_POINTER(tid));
}

static void resume(const struct followed *thread, int signal)
{
    bool watched = thread->phase != RUNNING || thread->calls_to_watch > 0;
    ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, NULL, signal);
}

/** For stops at which no call has been disturbed. */
static struct hold take_as_is(const struct followed *thread)
{
    struct hold hold = {.process = thread->process, .tid = thread->tid};
    hold.stopped = arch_read_context(hold.tid, &hold.context);
    return hold;
}

static void resume_held(const struct followed *thread, const struct hold *hold)
{
    if (hold->stopped && hold->job_control)
        ptrace(PTRACE_LISTEN, thread->tid, NULL, NULL);
    else if (hold->stopped)
        resume(thread, hold->signal);
}

static void announce_start(struct follower *self, struct followed *thread)
{
    struct hold hold = take_as_is(thread);
    thread->phase = RUNNING;
    thread->calls_to_watch = CALLS_WHEN_NEW;
    if (hold.stopped)
        self->events.started(self->events.context, &hold);
    resume_held(thread, &hold);
}

static void warn_privileged(pid_t pid)
{
    warning_add("process %d is not profiled: it runs a program with privileges of its own", pid);
}

static void on_return_from_exec(struct follower *self, struct followed *thread, uint64_t pc)
{
    if (privilege_was_at_stake(thread->tid)) {
        struct hold hold = take_as_is(thread);
        if (hold.stopped && privilege_repeat_exec(&hold))
            warn_privileged(thread->tid);
        else
            warning_add("process %d may run without its privileges, since it started while traced",
                        thread->tid);
        let_go(self, thread->tid, 0);
        return;
    }
    SCOPED(maps_guard) struct maps *maps = maps_read(thread->process);
    const struct mapping *loader = maps ? maps_find(maps, pc) : NULL;
    if (!loader || !process_auxv_value(thread->process, AT_BASE)) {
        announce_start(self, thread);
        return;
    }
    thread->phase = LOADING;
    thread->is_last_of_loader = false;
    thread->loader_start = loader->start;
    thread->loader_end = loader->end;
    resume(thread, 0);
}

static void on_call_entry(struct follower *self, struct followed *thread,
                          const struct __ptrace_syscall_info *info)
{
    struct syscall call = {(long)info->entry.nr};
    memcpy(call.argument, info->entry.args, sizeof call.argument);
    thread->calls_to_watch -= thread->calls_to_watch > 0;
    // A loader maps every library, then relocates each and makes part of it read-only.
    thread->is_last_of_loader = (call.number == SYS_mprotect && call.argument[2] == PROT_READ) ||
                                info->instruction_pointer < thread->loader_start ||
                                info->instruction_pointer >= thread->loader_end;
    if (call.number == SYS_execve || call.number == SYS_execveat) {
        self->events.leaving(self->events.context, thread->process);
        thread->calls_to_watch++; // A search of PATH may fail many times.
        if (privilege_is_at_stake(thread->process, thread->tid, &call)) {
            warn_privileged(process_pid(thread->process));
            let_go(self, thread->tid, 0);
            return;
        }
    }
    resume(thread, 0);
}

static void on_call(struct follower *self, struct followed *thread)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof info, &info) < 0) {
        if (errno != ESRCH)
            warning_add("following a command's heap needs Linux 5.3 or later");
        let_go(self, thread->tid, 0);
    } else if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        on_call_entry(self, thread, &info);
    } else if (thread->phase == IN_EXEC) {
        on_return_from_exec(self, thread, info.instruction_pointer);
    } else if (thread->phase == LOADING && thread->is_last_of_loader) {
        announce_start(self, thread);
    } else {
        resume(thread, 0);
    }
}

static void on_exec(struct follower *self, struct followed *thread, pid_t former_tid)
{
    pid_t pid = thread->tid;
    self->events.ended(self->events.context, thread->process, true);
    g_hash_table_remove(self->threads, GINT_TO_POINTER(former_tid));
    struct error err;
    struct process *process = process_open(pid, &err);
    if (!process) {
        warning_add("process %d is not profiled, and lacks any privileges of its program: %s", pid,
                    err.cause);
        let_go(self, pid, 0);
        return;
    }
    thread = add(self, pid, process, 0);
    thread->phase = IN_EXEC;
    resume(thread, 0);
}

static void on_exit_of(struct follower *self, const struct followed *thread, unsigned long status)
{
    struct hold hold = take_as_is(thread);
    long call = hold.stopped ? arch_stopped_syscall(hold.tid, &hold.context).call.number : -1;
    struct task_stat stat;
    bool leaves_others = call == SYS_exit && process_read_stat(thread->process, &stat) &&
                         stat.threads > 1 + (stat.state == 'Z');
    // Another thread has called `exec`, or else `exit_group`, and its own stop tells which.
    if (status == 0 && call != SYS_exit && call != SYS_exit_group)
        self->events.leaving(self->events.context, thread->process);
    else if (!leaves_others)
        self->events.ended(self->events.context, thread->process, false);
    resume(thread, 0);
}

/** Whether this stop is one of those by which job control stops the thread and continues it. */
static bool follow_job_control(struct followed *thread, bool is_event, int signal)
{
    bool stops = signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    enum job_control before = thread->job_control;
    thread->job_control = stops && (is_event || !process_ignores(thread->process, signal)) ? STOPPED
                          : is_event && before == STOPPED ? CONTINUED
                                                          : NOT_STOPPED;
    return thread->job_control != NOT_STOPPED || (before != NOT_STOPPED && signal == SIGCONT);
}

static void on_signal(struct followed *thread, int status)
{
    struct hold hold = {.process = thread->process, .tid = thread->tid};
    // Job control would have cut the thread's call short without us too.
    if (follow_job_control(thread, status >> 8, status & 0xff)) {
        hold_decode(&hold, status);
        resume_held(thread, &hold);
        return;
    }
    // A signal that is ignored reaches a traced thread all the same, and disturbs its call.
    hold_take(&hold, status);
    if (!thread->timeouts)
        thread->timeouts = timeouts_create(thread->process);
    timeouts_pin(thread->timeouts, &hold);
    resume_held(thread, &hold);
}

static void on_stop(struct follower *self, pid_t tid, int status)
{
    int event = status >> 8;
    unsigned long message = 0;
    if (event == PTRACE_EVENT_EXEC)
        children_consume_stop(tid);
    if (event && event != PTRACE_EVENT_STOP)
        ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    struct followed *thread = find_or_add(self, tid);
    if (!thread) {
        let_go(self, tid, event || status == SYSCALL_STOP ? 0 : status);
    } else if (status == SYSCALL_STOP) {
        on_call(self, thread);
    } else if (event == PTRACE_EVENT_EXEC) {
        on_exec(self, thread, (pid_t)message);
    } else if (event == PTRACE_EVENT_EXIT) {
        on_exit_of(self, thread, message);
    } else if (event && event != PTRACE_EVENT_STOP) {
        const struct followed *child = find_or_add(self, (pid_t)message);
        if (!child || child->process != thread->process)
            thread->calls_to_watch = MAX(thread->calls_to_watch, CALLS_AFTER_FORK);
        resume(thread, 0);
    } else {
        on_signal(thread, status);
    }
}

static void *follow(void *data)
{
    struct follower *self = data;
    bool seized = ptrace(PTRACE_SEIZE, self->root, NULL, OPTIONS) == 0;
    int errnum = seized ? 0 : errno;
    // A stop is what starts the watch on its calls, and it must come before the `exec`.
    siginfo_t info;
    if (seized && ptrace(PTRACE_INTERRUPT, self->root, NULL, NULL) == 0)
        waitid(P_PID, (id_t)self->root, &info, WEXITED | WNOWAIT | __WALL);
    g_async_queue_push(self->outcome, GINT_TO_POINTER(errnum + 1));

    while (seized && !self->stopping) {
        // WNOWAIT leaves a signal with its thread, which then gets it even if we are killed.
        info.si_pid = 0;
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0)
            break;
        if (!info.si_pid)
            children_await_change(NEVER);
        else if (info.si_code == CLD_TRAPPED)
            on_stop(self, info.si_pid, info.si_status);
        else if (children_reap(info.si_pid))
            g_hash_table_remove(self->threads, GINT_TO_POINTER(info.si_pid));
    }
    return NULL;
}

struct follower *follower_start(pid_t pid, const struct follower_events *events, struct error *err)
{
    struct follower *self = g_new(struct follower, 1);
    *self = (struct follower){*events, pid, g_hash_table_new_full(NULL, NULL, NULL, followed_free),
                              .outcome = g_async_queue_new()};
    self->thread = g_thread_new("follow", follow, self);
    int errnum = GPOINTER_TO_INT(g_async_queue_pop(self->outcome)) - 1;
    if (!errnum)
        return self;
    follower_stop(self);
    access_explain_denial(pid, errnum, err);
    return NULL;
}

void follower_stop(struct follower *follower)
{
    if (!follower)
        return;
    follower->stopping = true;
    g_thread_join(follower->thread);
    g_hash_table_unref(follower->threads);
    g_async_queue_unref(follower->outcome);
    g_free(follower);
}
