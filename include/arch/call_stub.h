#pragma once

#include "arch/syscall.h"

/*
 * The stub that makes injected calls. It finds a frame at its stack pointer, and with no help:
 *   1. saves the extended registers and errno, if any step is a function;
 *   2. makes each step, and stores its result in the frame;
 *   3. restores the extended registers and errno;
 *   4. restores the signal mask with a system call, which tells a tracer that it is done;
 *   5. restores the general registers, and resumes or restarts what was interrupted.
 */

enum {
    CALL_STEPS = 6,
#ifdef __aarch64__
    CALL_FRAME_SIZE = 5120, // It holds a signal frame.
#else
    CALL_FRAME_SIZE = 768, // A multiple of 16.
#endif
};

struct call_step {
    uint64_t function; // Or 0 for the system call `number`.
    long number;
    uint64_t argument[SYSCALL_ARGUMENTS];
    uint64_t result_area; // Where a function that returns a large struct puts it, or 0.
    int64_t result;
};

struct call_plan {
    struct call_step step[CALL_STEPS];
    unsigned count;          // At least 1.
    uint64_t errno_location; // The function `__errno_location`, or 0.
};

/** The stub's position-independent code. */
const uint8_t *arch_call_stub(size_t *size);

/** Where a thread that is in the system call of point 4 has its pc, from the stub's start. */
size_t arch_call_stub_done_offset(void);

/** Whether a frame can hold all that thread `tid`, stopped with `context`, needs to go on. */
bool arch_can_enter_call_stub(pid_t tid, const struct thread_context *context);

/** Fills in the frame for thread `tid`, which is stopped with `interrupted` and blocks `mask`. */
void arch_build_call_frame(uint8_t frame[CALL_FRAME_SIZE], const struct call_plan *plan, pid_t tid,
                           const struct thread_context *interrupted, uint64_t mask);

/** Copies from the frame of a stub that is done: the results, and registers that ptrace hid. */
void arch_read_call_results(const uint8_t frame[CALL_FRAME_SIZE], struct call_plan *plan,
                            struct thread_context *interrupted);

/** Changes `context` so that the thread starts the stub, and restarts no system call first. */
void arch_enter_call_stub(struct thread_context *context, uint64_t stub, uint64_t frame);

/** The thread pointer of the stopped thread `tid`, or 0. */
uint64_t arch_thread_pointer(pid_t tid, const struct thread_context *context);

/** Whether the thread with this `status` file checks returns against a shadow stack. */
bool arch_has_shadow_stack(const char *status);
