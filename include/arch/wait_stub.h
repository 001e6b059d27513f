#pragma once

#include "arch/syscall.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <time.h>

enum {
    WAIT_STUB_SIZE = 96
};

/** What the call in the stub may point at. */
struct wait_data {
    struct timespec left;
    struct pollfd socket;
    struct io_uring_getevents_arg ring;
};

/**
 * What the wait stub finds at its stack pointer. It makes one system call, and returns the result
 * to the program with the registers of the program's own call.
 */
struct wait_frame {
    // If nonzero, the call polls one descriptor. The result is then this if the time runs out, and
    // the program's own call is made again if the descriptor is ready.
    int64_t expiry;
    uint64_t argument[SYSCALL_ARGUMENTS];
    uint64_t pc, sp; // After the program's call.
    int64_t number;
    struct wait_data data;
};
_Static_assert(offsetof(struct wait_frame, number) == 72, "the stubs read this layout");

/** The stub's position-independent code. */
const uint8_t *arch_wait_stub(void);

/** Where a thread that is in the stub's system call has its pc, from the stub's start. */
size_t arch_wait_stub_resume_offset(void);

/* For both of these, `context` is about to restart a system call. */

/** Changes `context` so that it makes `call` instead. */
void arch_change_syscall(struct thread_context *context, const struct syscall *call);

/**
 * Moves `context` into the stub, with its frame at `address`, and fills in the frame's pc and sp.
 * Fails if the stub could not return to this thread's code.
 */
MUST_CHECK bool arch_enter_wait_stub(pid_t tid, struct thread_context *context, uint64_t stub,
                                     uint64_t address, struct wait_frame *frame);
