#pragma once

#include "capture/events.h"
#include "unwind/unwinder.h"

/**
 * Decides when to sample which thread, and what each sample weighs, on a tracing thread of its
 * own. What it finds comes out as events, for one consumer to unwind.
 */
struct capture;

struct capture_options {
    bool wall; // Else CPU time.
    double rate;
    double max_overhead; // From 0 to 1.
    int64_t duration;    // Or NEVER.
    bool subprocesses;
    bool launched; // The process is our child, and all of its time counts.
    bool once;     // With `wall`: one sample of each thread is enough.
};

MUST_CHECK struct capture *capture_start(struct process *process,
                                         const struct capture_options *options, struct error *err);

/** Ends with EVENT_ENDED, at the latest after `capture_stop`. */
struct event_queue *capture_events(struct capture *capture);

/**
 * Tells the capture how a sample unwound, so that the next copy fits. Returns whether the thread
 * will be sampled again to mend this sample. Call it from the consumer.
 */
bool capture_learn(struct capture *capture, const struct event *sample, enum unwind_end end,
                   uint64_t stack_top);

/** Asks for an EVENT_FLUSHED. */
void capture_request_flush(struct capture *capture);

/** Leaves no thread traced until `capture_resume`. */
void capture_suspend(struct capture *capture);
void capture_resume(struct capture *capture);

/** Ends the capture. Returns within about a second, even if the kernel holds the tracing thread. */
void capture_stop(struct capture *capture);

/** Call it after the stop, when the consumer has finished. Accepts NULL. */
void capture_destroy(struct capture *capture);
DEFINE_GUARD(capture, capture_destroy)
