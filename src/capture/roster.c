#include "capture/roster.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "capture/ledger.h"
#include "capture/look.h"
#include "capture/stop.h"

#include <fcntl.h>
#include <sys/stat.h>

// After so many stops on a CPU of its own, the next one needs no times to be judged by.
enum {
    STEADY_STREAK = 8
};

// Reading a process's clock visits each of its threads, so with thousands it cannot be every tick.
static const double CLOCK_READING_SHARE = 0.002;

#define SHORT_BURST MILLISECOND
#define CHURN_MEMORY SECOND
#define DELAY_MEMORY (20 * MILLISECOND)
#define IDLE_BEFORE_QUIET SECOND
#define PAUSE_MEMORY (40 * MILLISECOND)

// No clock has this id, so reading it fails.
static const clockid_t NO_CLOCK = INT32_MAX;

void roster_activate(struct watch *watch, struct watched_thread *thread)
{
    if (thread->active)
        return;
    thread->active = true;
    g_ptr_array_add(thread->process->active, thread);
    watch->active_count++;
}

bool roster_read_times(struct watched_thread *thread)
{
    struct thread_times times;
    if (!thread_read_times(&thread->probe, &times)) {
        thread->gone = true;
        return false;
    }
    int64_t now = clock_now(), used = times.cpu - thread->times.cpu;
    // When another thread calls `exec`, the first thread's id takes on that thread's counters.
    if (used < 0 || (thread->read_at && used > now - thread->read_at + SECOND / 10))
        used = 0;
    if (times.cpu != thread->times.cpu || times.runs != thread->times.runs) {
        thread->changed_at = now;
        if (!*thread->name.text)
            thread_read_name(&thread->probe, &thread->name);
    }
    int64_t bursts = (int64_t)(times.runs - thread->times.runs) - thread->stops_since_read;
    if (bursts > 0) {
        thread->streak = 0;
        thread->account.bursts += bursts;
    }
    if (bursts > 0 && used / bursts < SHORT_BURST)
        thread->burst_at = now;
    thread->excess_delay = CLAMP(thread->excess_delay + times.delay - thread->times.delay - used,
                                 -DELAY_MEMORY, DELAY_MEMORY);
    thread->account.cpu += used;
    thread->process->explained += used;
    thread->times = times;
    thread->read_at = now;
    thread->stops_since_read = 0;
    return true;
}

static void add_thread(struct watch *watch, struct watched_process *process, pid_t tid, bool is_new)
{
    struct watched_thread *thread = g_new(struct watched_thread, 1);
    *thread = (struct watched_thread){
        .shared = g_new0(struct sampled_thread, 1),
        .process = process,
        .probe = thread_probe_make(process->process, tid, watch->features),
        .born_at = is_new ? watch->tick.woke_at : 0,
        .pauses = {.share = watch->options.max_overhead, .memory = PAUSE_MEMORY},
        .charged_until = watch->tick.from,
    };
    thread->shared->process = process_ref(process->process);
    thread->shared->tid = tid;
    g_hash_table_insert(process->threads, GINT_TO_POINTER(tid), thread);
    roster_activate(watch, thread);
    watch->stats.threads++;
    process->last_birth_at = thread->born_at;
    if (is_new)
        roster_read_times(thread);
    else
        thread->gone = !thread_read_times(&thread->probe, &thread->times);
}

static void read_process_name(struct watch *watch, struct watched_process *process)
{
    struct watched_thread *first =
        g_hash_table_lookup(process->threads, GINT_TO_POINTER(process_pid(process->process)));
    if (first && thread_read_name(&first->probe, &process->name) && process->process == watch->root)
        watch->root_name = process->name;
}

/** Returns false if the process has no threads, not even a zombie. */
static bool list_threads(struct watch *watch, struct watched_process *process, bool are_new)
{
    g_autoptr(GArray) tids = process_list_threads(process->process);
    for (unsigned index = 0; index < tids->len; index++) {
        pid_t tid = g_array_index(tids, pid_t, index);
        if (!g_hash_table_contains(process->threads, GINT_TO_POINTER(tid)))
            add_thread(watch, process, tid, are_new);
        stop_serve_ready(watch);
    }
    read_process_name(watch, process);
    return tids->len > 0;
}

struct watched_process *roster_add_process(struct watch *watch, struct process *opened, bool is_new)
{
    struct watched_process *process = g_new(struct watched_process, 1);
    *process = (struct watched_process){
        .process = process_ref(opened),
        .found_at = is_new ? watch->tick.woke_at : 0,
        .task_directory = openat(process_directory(opened), "task", O_PATH | O_CLOEXEC),
        .threads = g_hash_table_new(NULL, NULL),
        .active = g_ptr_array_new(),
        .clock_reading = {.share = CLOCK_READING_SHARE, .memory = 100 * MILLISECOND},
        .clock_aligned = is_new,
    };
    if (!watch->features.schedstat ||
        clock_getcpuclockid(process_pid(opened), &process->clock) != 0)
        process->clock = NO_CLOCK;
    if (!is_new) {
        process->explained = clock_read(process->clock);
        if (watch->options.wall || process->process == watch->root)
            stack_map_load(&process->stacks, opened);
    }
    process->gone = !list_threads(watch, process, is_new);
    g_ptr_array_add(watch->processes, process);
    watch->stats.processes++;
    return process;
}

/** Reads quiet threads' times until those that ran explain `clock`, or all of them if it is -1. */
static void search_quiet(struct watch *watch, struct watched_process *process, int64_t clock)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (void *value; (clock < 0 || clock > process->explained) &&
                      g_hash_table_iter_next(&threads, NULL, &value);) {
        struct watched_thread *thread = value;
        if (!thread->active &&
            (!roster_read_times(thread) || thread->changed_at == thread->read_at))
            roster_activate(watch, thread);
        stop_serve_ready(watch);
    }
}

static unsigned count_living(const struct watched_process *process)
{
    unsigned count = g_hash_table_size(process->threads);
    for (unsigned index = 0; index < process->active->len; index++)
        count -= ((struct watched_thread *)process->active->pdata[index])->gone;
    return count;
}

static bool thread_count_changed(const struct watched_process *process)
{
    // The folder has a link for each thread, for its own name and for `.`.
    struct stat folder;
    return fstat(process->task_directory, &folder) != 0 ||
           folder.st_nlink - 2 != count_living(process);
}

static void explain_clock(struct watch *watch, struct watched_process *process, int64_t clock,
                          bool thorough)
{
    // A birth is cheaper to find than a sleeper that woke, so rule it out first.
    process->gone |= !list_threads(watch, process, true);
    search_quiet(watch, process, thorough ? -1 : clock);
    if (process->gone || clock <= process->explained)
        return;
    // The rest was used by threads that have ended; at first, while we were reading the others.
    if (process->clock_aligned || count_living(process) < g_hash_table_size(process->threads))
        watch->pool.cpu += clock - process->explained;
    process->explained = clock;
}

static void read_active(struct watch *watch, struct watched_process *process, bool steady_ones_too,
                        bool is_tick)
{
    // Reading a crowd's times takes longer than a burst lasts, so a look cannot wait for the end.
    bool looks_at_once = is_tick && !watch->options.wall && watch_is_crowded(watch, process);
    for (unsigned index = 0; index < process->active->len; index++) {
        struct watched_thread *thread = process->active->pdata[index];
        if (steady_ones_too || thread->streak < STEADY_STREAK)
            roster_read_times(thread);
        if (looks_at_once)
            look_at(watch, thread);
        stop_serve_ready(watch);
    }
}

/** Returns the process's CPU time, -1 if it is gone, or 0 if it is too soon to read it again. */
static int64_t read_clock(const struct watch *watch, struct watched_process *process, bool thorough)
{
    if (g_hash_table_size(process->threads) <= ALWAYS_ACTIVE || thorough)
        return clock_read(process->clock);
    if (!budget_allows(&process->clock_reading, watch->tick.woke_at))
        return 0;
    int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), clock = clock_read(process->clock);
    budget_spend(&process->clock_reading, watch->tick.woke_at,
                 clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    return clock;
}

void roster_refresh(struct watch *watch, struct watched_process *process, bool thorough)
{
    bool has_quiet_threads = process->active->len < g_hash_table_size(process->threads);
    bool is_due =
        watch->tick.woke_at - process->last_birth_at <= CHURN_MEMORY ||
        (watch_is_checkup(watch) && (has_quiet_threads || watch_may_search(watch, process)));
    if (!thorough && !is_due) {
        read_active(watch, process, false, true);
        return;
    }
    // The clock is read first, so that it cannot be ahead of a thread that we know to be running.
    int64_t clock = read_clock(watch, process, thorough);
    if (clock >= 0 && clock <= process->explained && process->active->len == 0 && !thorough)
        return;
    read_active(watch, process, true, !thorough);

    bool surplus = clock > process->explained || (clock < 0 && process->clock != NO_CLOCK);
    if (thorough || ((surplus || thread_count_changed(process)) &&
                     budget_allows(&watch->searching, watch->tick.woke_at))) {
        int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
        explain_clock(watch, process, clock, thorough && surplus);
        // Listing a few threads costs no more than a look at them.
        if (g_hash_table_size(process->threads) > ALWAYS_ACTIVE)
            budget_spend(&watch->searching, watch->tick.woke_at,
                         clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    }
    process->clock_aligned |= clock > 0 && clock <= process->explained;
    // Whatever we counted twice would hide as much of a quiet thread's time.
    if (thorough && (clock = clock_read(process->clock)) >= 0)
        process->explained = MIN(process->explained, clock);
}

static void remove_thread(struct watch *watch, struct watched_thread *thread)
{
    if (thread->awaited)
        tracer_abandon(watch->tracer, thread->probe.tid);
    ledger_settle(watch, thread, watch->tick.from, true);
    struct event ended = watch_event(watch, thread, EVENT_THREAD_ENDED);
    event_queue_push(watch->queue, &ended, false);
    thread_probe_close(&thread->probe, false);
    g_free(thread);
}

static bool may_go_quiet(const struct watch *watch, const struct watched_thread *thread)
{
    return watch_is_crowded(watch, thread->process) && thread->process->clock != NO_CLOCK &&
           (thread->asleep || thread->exited) && !thread->awaited && !thread->retake &&
           (!thread->changed_at || watch->tick.woke_at - thread->changed_at > IDLE_BEFORE_QUIET);
}

void roster_tidy(struct watch *watch, struct watched_process *process)
{
    for (unsigned index = process->active->len; index-- > 0;) {
        struct watched_thread *thread = process->active->pdata[index];
        if (!thread->gone && !may_go_quiet(watch, thread))
            continue;
        g_ptr_array_remove_index_fast(process->active, index);
        watch->active_count--;
        thread->active = false;
        thread_probe_close(&thread->probe, true);
        if (thread->gone) {
            g_hash_table_remove(process->threads, GINT_TO_POINTER(thread->probe.tid));
            remove_thread(watch, thread);
        }
    }
    struct watched_thread *first =
        g_hash_table_lookup(process->threads, GINT_TO_POINTER(process_pid(process->process)));
    if (!first || (first->exited && g_hash_table_size(process->threads) == 1))
        process->gone |= !process_is_alive(process->process);
}

void roster_remove_process(struct watch *watch, struct watched_process *process)
{
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, process->threads);
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        remove_thread(watch, thread);
    watch->active_count -= process->active->len;
    event_queue_push(watch->queue,
                     &(struct event){.kind = EVENT_PROCESS_ENDED, .process = process->process},
                     false);

    g_ptr_array_remove(watch->processes, process);
    g_hash_table_unref(process->threads);
    g_ptr_array_unref(process->active);
    stack_map_clear(&process->stacks);
    descriptor_close(&process->task_directory);
    process_unref(process->process);
    g_free(process);
}

void roster_visit(struct watch *watch, thread_visitor *visit)
{
    for (unsigned index = 0; index < watch->processes->len; index++) {
        const struct watched_process *process = watch->processes->pdata[index];
        GHashTableIter threads;
        g_hash_table_iter_init(&threads, process->threads);
        for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
            visit(watch, thread);
    }
}
