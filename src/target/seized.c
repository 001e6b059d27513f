#include "target/seized.h"

#include "target/children.h"
#include "target/procfs.h"

#include <unistd.h>

enum {
    REAP_INTERVAL_MICROSECONDS = 10000
};

struct seized_set {
    pid_t tracer;
    GMutex lock;
    GArray *live, *reaped; // Of struct seized.
    GArray *kept;          // Of pid_t. They drop out when they are found to be ours no more.
    GThread *reaper;       // Started on first need.
    GCond wake;
    bool reaping, closing;
};

struct seized_set *seized_set_create(void)
{
    struct seized_set *set = g_new0(struct seized_set, 1);
    set->tracer = gettid();
    set->live = g_array_new(false, false, sizeof(struct seized));
    set->reaped = g_array_new(false, false, sizeof(struct seized));
    set->kept = g_array_new(false, false, sizeof(pid_t));
    return set;
}

static struct seized *entry(GArray *entries, unsigned index)
{
    return &g_array_index(entries, struct seized, index);
}

static void free_entries(GArray *entries)
{
    for (unsigned index = 0; index < entries->len; index++)
        process_unref(entry(entries, index)->process);
    g_array_unref(entries);
}

void seized_set_destroy(struct seized_set *set)
{
    g_mutex_lock(&set->lock);
    set->closing = true;
    g_cond_signal(&set->wake);
    g_mutex_unlock(&set->lock);
    if (set->reaper)
        g_thread_join(set->reaper);
    free_entries(set->live);
    free_entries(set->reaped);
    g_array_unref(set->kept);
    g_free(set);
}

void seized_add(struct seized_set *set, const struct seized *thread)
{
    g_mutex_lock(&set->lock);
    g_array_append_vals(set->live, thread, 1);
    g_mutex_unlock(&set->lock);
}

void seized_keep(struct seized_set *set, pid_t tid)
{
    g_mutex_lock(&set->lock);
    g_array_append_val(set->kept, tid);
    g_mutex_unlock(&set->lock);
}

unsigned seized_count(struct seized_set *set)
{
    g_mutex_lock(&set->lock);
    unsigned count = set->live->len + set->reaped->len;
    g_mutex_unlock(&set->lock);
    return count;
}

static void abandon_in(GArray *entries, pid_t tid)
{
    for (unsigned index = 0; index < entries->len; index++)
        entry(entries, index)->abandoned |= entry(entries, index)->tid == tid;
}

void seized_abandon(struct seized_set *set, pid_t tid)
{
    g_mutex_lock(&set->lock);
    abandon_in(set->live, tid);
    abandon_in(set->reaped, tid);
    g_mutex_unlock(&set->lock);
}

void seized_visit_overdue(struct seized_set *set, void (*visit)(const struct seized *))
{
    g_mutex_lock(&set->lock);
    for (unsigned index = 0; index < set->live->len; index++) {
        struct seized *thread = entry(set->live, index);
        if (thread->overdue)
            visit(thread);
        thread->overdue = true;
    }
    g_mutex_unlock(&set->lock);
}

/** Takes the first entry with this thread id, or else of this process; 0 matches none. */
static bool take_from(GArray *entries, pid_t tid, pid_t pid, struct seized *thread)
{
    for (unsigned index = 0; index < entries->len; index++) {
        if (entry(entries, index)->tid == tid ||
            process_pid(entry(entries, index)->process) == pid) {
            *thread = *entry(entries, index);
            g_array_remove_index_fast(entries, index);
            return true;
        }
    }
    return false;
}

bool seized_take(struct seized_set *set, pid_t tid, struct seized *thread)
{
    g_mutex_lock(&set->lock);
    // A thread that calls `exec` takes over its process's id, and is still traced.
    bool found = take_from(set->live, tid, 0, thread) || take_from(set->reaped, tid, 0, thread) ||
                 take_from(set->live, 0, tid, thread);
    g_mutex_unlock(&set->lock);
    return found;
}

bool seized_take_reaped(struct seized_set *set, struct seized *thread)
{
    g_mutex_lock(&set->lock);
    bool found =
        set->reaped->len > 0 && take_from(set->reaped, entry(set->reaped, 0)->tid, 0, thread);
    g_mutex_unlock(&set->lock);
    return found;
}

/** Returns who traces the process's first thread: 0 for nobody, -1 if that is unknown. */
static pid_t first_thread_tracer(struct process *process)
{
    g_autofree char *status = procfs_read(process_directory(process), "status", NULL);
    return status ? (pid_t)procfs_number(status, "TracerPid", 10, -1) : -1;
}

/** Whether we still trace the thread under its process's id, which `exec` gave it. */
static bool took_over_process(const struct seized_set *set, const struct seized *thread)
{
    pid_t pid = process_pid(thread->process);
    for (unsigned index = 0; index < set->live->len; index++) {
        if (entry(set->live, index)->tid == pid)
            return false;
    }
    return first_thread_tracer(thread->process) == set->tracer;
}

/**
 * Another thread's `exec` removes the first thread with no report. If the process is our own
 * child, waiting for that id does not fail either.
 */
static bool was_replaced(const struct seized *thread)
{
    return thread->tid == process_pid(thread->process) && first_thread_tracer(thread->process) == 0;
}

static void reap_exited(struct seized_set *set)
{
    for (unsigned index = set->kept->len; index-- > 0;) {
        if (children_reap(g_array_index(set->kept, pid_t, index)))
            g_array_remove_index_fast(set->kept, index);
    }
    for (unsigned index = set->live->len; index-- > 0;) {
        struct seized *thread = entry(set->live, index);
        if (children_reap(thread->tid) ? !took_over_process(set, thread) : was_replaced(thread)) {
            g_array_append_vals(set->reaped, thread, 1);
            g_array_remove_index_fast(set->live, index);
        }
    }
}

static void *run_reaper(void *data)
{
    struct seized_set *set = data;
    g_mutex_lock(&set->lock);
    while (!set->closing) {
        if (!set->reaping) {
            g_cond_wait(&set->wake, &set->lock);
            continue;
        }
        g_cond_wait_until(&set->wake, &set->lock,
                          g_get_monotonic_time() + REAP_INTERVAL_MICROSECONDS);
        reap_exited(set);
        set->reaping = set->live->len + set->kept->len > 0;
    }
    g_mutex_unlock(&set->lock);
    return NULL;
}

void seized_reap_meanwhile(struct seized_set *set)
{
    g_mutex_lock(&set->lock);
    if (set->live->len + set->kept->len > 0 && !set->reaping) {
        set->reaping = true;
        if (!set->reaper)
            set->reaper = g_thread_try_new("reaper", run_reaper, set, NULL);
        g_cond_signal(&set->wake);
    }
    g_mutex_unlock(&set->lock);
}
