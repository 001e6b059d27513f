#pragma once

#include "arch/thread_context.h"

enum {
    SYSCALL_ARGUMENTS = 6
};

struct syscall {
    long number; // Negative when the thread is not in a call.
    uint64_t argument[SYSCALL_ARGUMENTS];
};

/** How far a system call got before its thread stopped. */
enum syscall_outcome {
    SYSCALL_NONE,       // The thread was in its own code.
    SYSCALL_RETURNED,   // `result` will reach the program.
    SYSCALL_RESTARTING, // The kernel will run the call again, unless a signal handler runs.
};

struct stopped_syscall {
    enum syscall_outcome outcome;
    struct syscall call;
    int64_t result; // A negative errno on failure.
};

/** Describes the call that thread `tid`, stopped with `context`, was in. */
struct stopped_syscall arch_stopped_syscall(pid_t tid, const struct thread_context *context);

/**
 * Call it before repairing a `call` that has returned. Returns false if a signal's handler, and not
 * our stop, may account for the result; `signal` is one that the thread is stopped to take, or 0.
 * It also fills in the first argument, which on some CPUs the result has replaced.
 */
MUST_CHECK bool arch_confirm_disturbed(pid_t tid, const struct thread_context *context, int signal,
                                       struct syscall *call);

/** False if that argument may yet be something that a handler left behind. */
bool arch_first_argument_is_sure(pid_t tid);

/**
 * Whether the thread has stepped back to a call that it was in, or may have, so that a signal's
 * handler would now run before that call and fail to end it.
 */
bool arch_has_left_syscall(pid_t tid, const struct thread_context *context);

/** Whether the thread is returning from an `exec`, and the new program has not yet begun. */
bool arch_returns_from_exec(const struct thread_context *context);

/** Changes `context` so that `call`, which returned EINTR, runs again unless a handler runs. */
void arch_restart_syscall(struct thread_context *context, const struct syscall *call);

/**
 * What the transfer stub finds at its stack pointer. The stub makes one system call, adds
 * `done` to the result (an error counts as 0), and returns to the program with the rest.
 */
struct transfer_frame {
    uint64_t done;
    uint64_t argument[SYSCALL_ARGUMENTS];
    uint64_t pc;
    uint64_t sp;
    uint64_t size; // Of this frame and the data after it.
};

/** The stub's position-independent code. */
const uint8_t *arch_transfer_stub(size_t *size);

/** Where a thread that is in the stub's system call has its pc, from the stub's start. */
size_t arch_transfer_stub_resume_offset(void);

/**
 * Changes `context` so that the thread makes `call` in the stub, with its frame at `frame`. It may
 * overwrite the word below that. Fails if the stub could not return to this thread's code.
 */
MUST_CHECK bool arch_enter_transfer_stub(pid_t tid, struct thread_context *context,
                                         const struct syscall *call, uint64_t stub, uint64_t frame);
