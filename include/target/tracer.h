#pragma once

#include "arch/syscall.h"
#include "target/process.h"

/**
 * Stops threads with ptrace, each on its own, and lets them go unharmed. A thread is traced only
 * from `tracer_interrupt` to `hold_release`, and is correct if we are killed at any point.
 *
 * The kernel ties a traced thread to the thread that seized it, and some (in vfork or disk wait)
 * cannot be detached. So create, use and destroy a tracer on one thread made for the purpose,
 * whose exit frees them. Every thread of the sampler must block SIGCHLD.
 */
struct tracer;

/** A stopped thread. Releasing an empty hold does nothing: `SCOPED(hold_release)` is safe. */
struct hold {
    struct process *process; // Borrowed from the caller of `tracer_interrupt`.
    void *owner;             // As given to `tracer_interrupt`.
    struct tracer *tracer;
    pid_t tid;
    int errnum;                     // Why it is not `stopped`: ESRCH, or ENOEXEC for 32-bit code.
    bool stopped;                   // If false, the thread exited first and there is no context.
    int signal;                     // About to be delivered; `hold_release` hands it back.
    bool job_control;               // The process is stopped by a signal, and will stay so.
    struct thread_context context;  // With the repairs that `disturbance.h` describes.
    struct stopped_syscall syscall; // As found, before those repairs.
    bool left_interrupted;          // The stop may have failed a call that is not safe to repeat.
    bool left_short;                // The stop may have cut a transfer that we could not finish.
};

struct tracer *tracer_create(void);

/** Waits briefly for the threads that are still on their way to a stop, and releases them. */
void tracer_destroy(struct tracer *tracer);
DEFINE_GUARD(tracer, tracer_destroy)

/**
 * Asks thread `tid` to stop, and does not wait. `process` must outlive the hold. Fails with errno:
 * ESRCH if the thread is gone, EPERM if it is exiting, has another tracer or may not be traced,
 * EBUSY if another tracer in this process has it for a moment. `seen_at` is when the thread was
 * last known not to be exiting, or 0.
 */
MUST_CHECK bool tracer_interrupt(struct tracer *tracer, struct process *process, pid_t tid,
                                 void *owner, int64_t seen_at);

/** The number of interrupted threads that `tracer_next` has not yet returned. */
unsigned tracer_pending(const struct tracer *tracer);

/** Ends our interest in an interrupted thread. If it still stops, it is released unseen. */
void tracer_abandon(struct tracer *tracer, pid_t tid);

/**
 * Gives the next interrupted thread that has stopped or exited. Polls until `spin_until`, then
 * sleeps until `deadline`. Returns false if there was none by then, or none is pending.
 */
MUST_CHECK bool tracer_next(struct tracer *tracer, int64_t spin_until, int64_t deadline,
                            struct hold *hold);

/** Says in `hold` why its thread is in the signal or event stop `status`. */
void hold_decode(struct hold *hold, int status);

/** The same, and fills in and repairs the rest. */
void hold_take(struct hold *hold, int status);

/**
 * `tracer_next` expects each hold to be released before its next call. This lets one be kept
 * instead. Returns false if the thread had a signal to take first: it is then pending again.
 */
MUST_CHECK bool hold_keep(struct hold *hold);

/** Lets the thread go on, with its signal if it had one. */
void hold_release(struct hold *hold);
