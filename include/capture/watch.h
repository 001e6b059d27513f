#pragma once

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/pauses.h"
#include "capture/skid.h"
#include "capture/stack_window.h"
#include "capture/ticker.h"
#include "target/sleep_clock.h"
#include "target/thread.h"
#include "target/tracer.h"

/* The tracing thread's state, which the parts of capture/ share and nothing else sees. */

#define RECENTLY SECOND // How long a thread is taken to keep a habit.

/** CPU time, and the samples that will share it. */
struct account {
    int64_t cpu;
    int64_t provisional;                    // The sum of the samples' provisional times.
    int64_t in_calls, in_doubt, on_our_cpu; // Parts of that.
    int64_t escaped; // What stops stand for that came too late for their burst.
    struct near_ticks near;
    int64_t latest; // The last sample's part.
    unsigned samples;
    unsigned sleeps;            // Looks that found the thread newly asleep.
    int64_t bursts;             // How often the thread was given a CPU, other than after our stops.
    int64_t watched, unwatched; // By the clock: what looks stood for, and what none has yet.
};

enum stop_reason {
    STOP_RUNNING,   // Or so it seems.
    STOP_DISPLACED, // It is known to wait where our timer took its CPU away.
    STOP_RETAKE,    // A sleeper's stack needs its registers.
};

/** A stop that we asked for. */
struct stop_request {
    struct tick tick;
    struct thread_times times; // As they will be at the stop, if it has a CPU now.
    int64_t asked_at;
    int64_t time; // What its sample will stand for.
    enum stop_reason reason;
    bool first_of_tick, shares_our_cpu;
    int64_t missed_at;  // When a later tick last found that it had not yet stopped.
    int64_t later_time; // What the ticks that came while we waited for it stand for.
};

/** The registers that a stop revealed, for as long as the thread sleeps at the same place. */
struct remembered_regs {
    struct regs regs;
    unsigned stack_hash;
    int64_t stopped_at;
};

struct watched_thread {
    struct sampled_thread *shared;
    struct watched_process *process;
    struct thread_probe probe;
    struct task_name name;
    struct activity activity; // At its last sample.

    struct thread_times times;
    int64_t read_at, changed_at; // When we last read `times`, and last saw them change.
    int64_t burst_at;            // When we last saw that it runs in short bursts.
    int64_t born_at;             // 0 if it was there from the start.
    bool active;                 // Looked at on every tick.
    bool gone;                   // To be removed at the end of the tick.
    bool asleep;                 // It was blocked after its run number `asleep_runs`.
    bool exited;                 // A first thread lingers while others live.
    uint64_t asleep_runs;

    unsigned streak;           // Stops in a row that found it on a CPU of its own.
    int64_t stop_latency;      // How much of a burst a stop misses, on a CPU of its own; else 0.
    unsigned stops_since_read; // Each adds a run to its `times`.
    int64_t located_at;        // When we last read its position.
    uint64_t looked_tick;      // The number of the last tick that looked at it.
    int64_t named_at, children_read_at;
    bool awaited; // Interrupted, and not yet stopped.
    struct stop_request request;
    struct budget pauses;
    int64_t usual_pause, pauses_averaged;
    int64_t queued_at;       // When it was last found waiting for a CPU.
    int64_t excess_delay;    // How much longer it has lately waited for a CPU than had one.
    uint64_t uncounted_runs; // Those that `times` lacks.
    unsigned spin_debt, spin_backoff; // Stops to make without spinning, now and after a failure.
    enum retake retake;
    struct remembered_regs remembered;
    int64_t denied_until, denial_backoff; // Both 0 unless the kernel refuses us this thread.

    struct account account;
    int64_t shortfall; // By how much its samples have fallen short of its CPU time, lately.
    struct skid skid;
    int64_t charged_until; // The time before this has been given to a sample, or given up.
    uint64_t charged_tick;

    bool has_stack;
};

struct watched_process {
    struct process *process;
    struct task_name name;
    pid_t parent;
    int64_t found_at, last_birth_at; // 0 for what was there from the start.
    bool before_exec;                // Forked, and likely about to call `exec`.
    bool is_parent, sampled, gone;

    int task_directory;
    GHashTable *threads; // By id.
    GPtrArray *active;
    struct stack_map stacks;

    clockid_t clock;
    struct budget clock_reading;

    int64_t explained; // How much of the clock has been given to threads or the pool.
    bool clock_aligned;
    int64_t children_cpu_at_start, children_cpu;
};

/** The scheduler's clock on the CPU that a tick ran on. */
struct compared_clock {
    uint64_t tick;
    int cpu;
    struct cpu_clock clock;
};

struct watch {
    struct capture_options options;
    struct process *root;
    struct task_name root_name;
    struct thread_features features;
    struct event_queue *queue;
    struct tracer *tracer;

    struct ticker ticker;
    struct tick tick;
    int64_t
        checkup_at; // The last tick that also did what is too slow to change between fast ticks.
    struct compared_clock scheduler_clock;
    double naps_on_our_cpu; // The share of recent samples that found a napping thread there.
    bool stopped_one_this_tick, looked_twice_this_tick;

    struct budget searching; // For threads that woke, and for new threads.
    struct stack_buffer buffer;

    GPtrArray *processes;   // Parents come before their children.
    GHashTable *known_pids; // Those, and the ones that we could not open.
    unsigned active_count;
    bool root_gone;

    struct account pool; // For threads and processes too brief for an account of their own.
    int64_t children_cpu_carried, children_cpu_credited;

    struct pauses pause_times;
    struct capture_stats stats;
};

// So few cost little to look at, and a look may catch a rare burst from its start.
enum {
    ALWAYS_ACTIVE = 24
};

static inline bool watch_is_crowded(const struct watch *watch,
                                    const struct watched_process *process)
{
    return watch->active_count > ALWAYS_ACTIVE ||
           g_hash_table_size(process->threads) > ALWAYS_ACTIVE;
}

/** Whether it works in short bursts between sleeps, and is not just often preempted. */
static inline bool thread_naps(const struct watched_thread *thread, int64_t now)
{
    enum {
        SAMPLES_FOR_A_NAP = 10
    };
    return now - thread->burst_at < RECENTLY &&
           SAMPLES_FOR_A_NAP * thread->account.sleeps > thread->account.samples;
}

/** Whether it is one of many that work in short bursts, and wait for a CPU more than they have one.
 */
static inline bool thread_is_in_saturation(const struct watch *watch,
                                           const struct watched_thread *thread)
{
    return thread->excess_delay > 0 && thread_naps(thread, watch->tick.woke_at) &&
           watch_is_crowded(watch, thread->process);
}

static inline bool watch_is_checkup(const struct watch *watch)
{
    return watch->checkup_at == watch->tick.woke_at;
}

/** Among many processes, those that have shown no new thread or child take turns to be searched. */
static inline bool watch_may_search(const struct watch *watch,
                                    const struct watched_process *process)
{
    enum {
        TURNS = 8
    };
    return watch->processes->len <= ALWAYS_ACTIVE || process->is_parent ||
           watch->tick.woke_at - MAX(process->found_at, process->last_birth_at) < SECOND ||
           (watch->tick.number + (uint64_t)process_pid(process->process)) % TURNS == 0;
}

/** Returns an event about `thread`, or about the root process if that is NULL. */
static inline struct event watch_event(const struct watch *watch,
                                       const struct watched_thread *thread, enum event_kind kind)
{
    if (!thread)
        return (struct event){
            .kind = kind, .process = watch->root, .process_name = watch->root_name};
    return (struct event){
        .kind = kind,
        .process = thread->process->process,
        .thread = thread->shared,
        .process_name = thread->process->name,
        .thread_name = thread->name,
        .activity = thread->activity,
    };
}

static inline void watch_send_time(struct watch *watch, struct watched_thread *thread,
                                   enum event_kind kind, int64_t time, uint64_t count)
{
    struct event event = watch_event(watch, thread, kind);
    event.time = time;
    event.count = count;
    event_queue_push(watch->queue, &event, false);
}
