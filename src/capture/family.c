#include "capture/family.h"

#include "base/clock.h"
#include "base/warning.h"
#include "capture/roster.h"
#include "capture/stop.h"
#include "target/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

// A child that has used this much without `exec` is a worker, not a command being started.
#define CPU_OF_A_WORKER (20 * MILLISECOND)

static bool read_stat(struct watched_process *process)
{
    struct task_stat stat;
    if (!process_read_stat(process->process, &stat))
        return false;
    process->parent = stat.parent;
    process->before_exec = stat.forked_without_exec && stat.cpu_time < CPU_OF_A_WORKER;
    process->children_cpu = stat.children_cpu_time;
    process->name = stat.name;
    return true;
}

static void add(struct watch *watch, struct process *opened, bool is_new)
{
    struct watched_process *process = roster_add_process(watch, opened, is_new);
    g_hash_table_insert(watch->known_pids, GINT_TO_POINTER(process_pid(opened)), process);
    process->gone |= !read_stat(process);
    process->children_cpu_at_start = is_new ? 0 : process->children_cpu;
    // An old process that never called `exec` is a server's worker, however idle.
    process->before_exec &= is_new || opened != watch->root;
}

static void warn_unreadable(pid_t pid, const struct error *err)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    struct task_stat stat;
    if (procfs_read_stat(AT_FDCWD, path, &stat) && !stat.is_exiting)
        warning_add("descendant %d (%s) is not profiled: %s\n%s", pid, stat.name.text, err->cause,
                    err->remedy);
}

static void add_children(struct watch *watch, const GArray *pids, bool are_new)
{
    for (unsigned index = 0; index < pids->len; index++) {
        pid_t pid = g_array_index(pids, pid_t, index);
        if (pid == getpid() || g_hash_table_contains(watch->known_pids, GINT_TO_POINTER(pid)))
            continue;
        struct error err;
        SCOPED(process_guard) struct process *child = process_open(pid, &err);
        if (child) {
            add(watch, child, are_new);
        } else {
            g_hash_table_insert(watch->known_pids, GINT_TO_POINTER(pid), NULL);
            warn_unreadable(pid, &err);
        }
        stop_serve_ready(watch);
    }
}

/** Also goes through the processes that it adds. */
static void search(struct watch *watch, bool every_thread, bool are_new)
{
    if (!watch->options.subprocesses)
        return;
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    for (unsigned index = 0; index < watch->processes->len; index++) {
        struct watched_process *process = watch->processes->pdata[index];
        if (!every_thread && !watch_may_search(watch, process))
            continue;
        for (unsigned place = 0; place < process->active->len; place++) {
            struct watched_thread *thread = process->active->pdata[place];
            if (every_thread || !thread->asleep || thread->changed_at > thread->children_read_at) {
                thread->children_read_at = clock_now();
                thread_read_children(&thread->probe, pids);
            }
            stop_serve_ready(watch);
        }
        process->is_parent |= pids->len > 0;
        add_children(watch, pids, are_new);
        g_array_set_size(pids, 0);
    }
}

/** Oldest first. */
static GArray *list_own_children(void)
{
    g_autofree char *path = g_strdup_printf("/proc/self/task/%d/children", getpid());
    g_autofree char *list = procfs_read(AT_FDCWD, path, NULL);
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    char *cursor = list;
    for (pid_t pid; cursor && (pid = (pid_t)strtol(cursor, &cursor, 10)) > 0;)
        g_array_append_val(pids, pid);
    return pids;
}

/** As their subreaper, we adopt the launched command's orphans. */
static void search_adopted(struct watch *watch)
{
    g_autoptr(GArray) pids = list_own_children();
    add_children(watch, pids, true);
}

/** A shell that became us by `exec` has left us its jobs, which are not the command's. */
static void ignore_older_children(struct watch *watch)
{
    g_autoptr(GArray) pids = list_own_children();
    for (unsigned index = 0; index < pids->len; index++) {
        pid_t pid = g_array_index(pids, pid_t, index);
        if (pid == process_pid(watch->root))
            break;
        g_hash_table_insert(watch->known_pids, GINT_TO_POINTER(pid), NULL);
    }
}

static int64_t own_children_cpu(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

void family_begin(struct watch *watch)
{
    if (watch->options.subprocesses && !watch->features.children)
        warning_add("descendants are not profiled: this kernel has no "
                    "/proc/PID/task/TID/children\nattach to each of them by its PID");
    if (watch->options.launched) {
        watch->children_cpu_carried = -own_children_cpu();
        ignore_older_children(watch);
    }
    add(watch, watch->root, watch->options.launched);
    search(watch, true, watch->options.launched);
}

void family_discover(struct watch *watch)
{
    if (watch->options.launched)
        search_adopted(watch);
    search(watch, false, true);
}

static gboolean is_unopened_and_gone(void *pid, void *process, void *unused G_GNUC_UNUSED)
{
    return !process && kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH;
}

void family_review(struct watch *watch)
{
    // A child's time moves to its parent when it is reaped. Reading parents first, we may miss
    // it until the next review, but never count it twice.
    int64_t unseen =
        watch->children_cpu_carried + (watch->options.launched ? own_children_cpu() : 0);
    for (unsigned index = 0; index < watch->processes->len; index++) {
        struct watched_process *process = watch->processes->pdata[index];
        bool before_exec = process->before_exec;
        if (!read_stat(process)) {
            process->gone = true;
            unseen -= process->explained + process->children_cpu;
        }
        process->before_exec &= before_exec;
        unseen += process->children_cpu - process->children_cpu_at_start;
        stop_serve_ready(watch);
    }
    if (watch->options.subprocesses && unseen > watch->children_cpu_credited) {
        watch->pool.cpu += unseen - watch->children_cpu_credited;
        watch->children_cpu_credited = unseen;
    }
    g_hash_table_foreach_remove(watch->known_pids, is_unopened_and_gone, NULL);
    search(watch, true, true);
}

static void remove_process(struct watch *watch, struct watched_process *process)
{
    pid_t pid = process_pid(process->process);
    bool is_root = process->process == watch->root;
    watch->root_gone |= is_root;
    if (is_root && watch->options.launched && process->gone)
        children_reap(pid);
    // Its parent's total for children will include time that we have counted already.
    if (is_root && !watch->options.launched)
        watch->children_cpu_carried += process->children_cpu - process->children_cpu_at_start;
    else
        watch->children_cpu_carried -= process->explained + process->children_cpu_at_start;
    // It stays known while it is a zombie, which its parent still lists.
    g_hash_table_insert(watch->known_pids, GINT_TO_POINTER(pid), NULL);
    roster_remove_process(watch, process);
}

void family_tidy(struct watch *watch, bool all)
{
    for (unsigned index = watch->processes->len; index-- > 0;) {
        struct watched_process *process = watch->processes->pdata[index];
        roster_tidy(watch, process);
        if (process->gone || all)
            remove_process(watch, process);
        stop_serve_ready(watch);
    }
}

bool family_may_seize(const struct watch *watch, struct watched_process *process)
{
    // A setuid program that is started while we trace the process would lose its privilege.
    if (process->before_exec && (!read_stat(process) || process->before_exec))
        return false;
    // Two samplers that follow a common ancestor could each hold the other, for good.
    return watch->options.launched || process->process == watch->root ||
           !g_str_has_prefix(process->name.text, "sampler");
}
