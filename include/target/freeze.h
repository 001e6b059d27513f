#pragma once

#include "target/inject.h"
#include "target/thread.h"

#include <glib.h>

/** A thread, as `/proc` shows it without a stop. */
struct thread_glance {
    pid_t tid;
    enum thread_position position;
    bool minds_stop; // Its wait may have a timeout that only `timeouts.h` keeps over a stop.
    struct thread_block block;
};

/** Returns a `struct thread_glance` for each thread, beginning with those that mind a stop least.
 */
GArray *freeze_survey(struct process *process);

/** Explains why `tracer_interrupt` failed, unless it is only that the thread is exiting. */
MUST_CHECK bool freeze_is_denied(struct process *process, pid_t tid, int errnum, struct error *err);

struct frozen {
    const struct injector *injector;
    GArray *holds; // Of struct hold; at least one.
    int64_t since, all_held_at;
    int64_t longest_pause; // Attempts that were given up count too.
};

/**
 * Holds the threads of the injector's process all at once; `frozen` starts as zeros. If one is slow
 * to stop, it lets the others go and tries again, for a few seconds. Call `freeze_end` after a
 * failure too.
 */
MUST_CHECK bool freeze(const struct injector *injector, struct frozen *frozen, struct error *err);

/** Releases the threads, if there are any, and returns the longest pause. */
int64_t freeze_end(struct frozen *frozen);
