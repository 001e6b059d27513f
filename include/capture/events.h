#pragma once

#include "target/activity.h"
#include "target/process.h"
#include "target/procfs.h"
#include "unwind/stack_copy.h"

/** What the unwinder has learned of a thread's stack, for the next copy. */
struct stack_hints {
    _Atomic uint64_t top;    // Where its root frame ends; 0 if unknown.
    _Atomic uint64_t window; // How much to copy when the end is unknown.
    _Atomic bool top_varies; // It runs on stacks within stacks, so `top` is no guide.
    _Atomic bool switches;   // Its frame pointers may lead on to a second stack, as Go's do.
};

enum retake {
    RETAKE_NONE,
    RETAKE_LARGER,  // Copy more of the stack.
    RETAKE_STOPPED, // Stop the sleeper once, for its registers.
};

/** What the tracing thread and the consumer share of a thread, until EVENT_THREAD_ENDED. */
struct sampled_thread {
    struct process *process;
    pid_t tid;
    struct stack_hints hints;
    _Atomic enum retake retake;
};

struct capture_stats {
    uint64_t ticks, skipped_ticks;
    uint64_t stops, deferred_stops; // The second were left out to keep within the budget.
    uint64_t discarded_stops;       // The thread was not on a CPU at a random moment.
    uint64_t late_stops;            // Left out, since their tick came at no random moment.
    uint64_t threads, processes;
    uint64_t transfers_left_short, calls_left_interrupted;
    int64_t elapsed;
    int64_t pause_total, pause_median, pause_99th, pause_longest;
    bool slice_granted; // Without it, we cannot interrupt a thread that shares our CPU.
};

enum event_kind {
    /** A stack that stands for `time`. In CPU mode that is provisional until a settlement. */
    EVENT_SAMPLE,
    /** Wall mode: the thread's last stack stands for `time` more, over `count` more ticks. */
    EVENT_REPEAT,
    /** Multiply the provisional times of the thread's samples, or the pool's, by `scale`. */
    EVENT_SETTLE,
    /** The thread was too brief to be settled alone: its samples join the pool. */
    EVENT_POOL,
    /** `time` that no sample placed. */
    EVENT_UNSAMPLED,
    EVENT_THREAD_ENDED,
    EVENT_PROCESS_ENDED,
    /** With `once`: every thread has a sample. */
    EVENT_COVERED,
    /** All time up to a `capture_request_flush` has been given out. */
    EVENT_FLUSHED,
    /** The same, and nothing follows. */
    EVENT_ENDED,
};

struct event {
    enum event_kind kind;
    struct process *process;       // The root process if the event has none of its own.
    struct sampled_thread *thread; // NULL for the pool, or for no thread.
    struct task_name process_name, thread_name;
    struct activity activity;
    int64_t time;
    uint64_t count;
    double scale;
    double skid; // The share of the samples in doubt that stands for the code before their calls.
    bool keeps_last;            // The last sample stays provisional.
    struct capture_stats stats; // EVENT_FLUSHED and EVENT_ENDED.

    bool is_in_call;
    bool is_in_doubt;   // At the end of a call that it may have entered after the interrupt.
    bool is_on_our_cpu; // It had made way for the tracing thread.
    bool is_retake;     // The time of the thread's last stack belongs to this one.
    bool may_stop;      // A sleeper that could be stopped without harm.
    bool filled_window; // There was more memory to copy.
    struct stack_copy copy;
    uint8_t bytes[];
};

/** Frees the event; after EVENT_THREAD_ENDED, the thread too. */
void event_free(struct event *event);

/** Carries events from the tracing thread, which never waits, to one consumer. */
struct event_queue;

struct event_queue *event_queue_create(void);
void event_queue_destroy(struct event_queue *queue);

/** Adds a copy of `event` and its stack bytes. If `urgent`, the consumer wakes now. */
void event_queue_push(struct event_queue *queue, const struct event *event, bool urgent);

/** Wakes an eager consumer if there are events. Call it on pausing, so that it wakes once for many.
 */
void event_queue_offer(struct event_queue *queue);

/** Whether the consumer is so far behind that no more samples should be taken. */
bool event_queue_is_full(struct event_queue *queue);

/**
 * Returns the events so far, oldest first, after waiting until `deadline` or an urgent one; if
 * `eager`, until any are offered. The caller frees each and clears the list before the next call.
 */
GQueue event_queue_take(struct event_queue *queue, int64_t deadline, bool eager);
