#pragma once

#include "arch/regs.h"
#include "base/attributes.h"

#include <stddef.h>
#include <sys/types.h>
#include <sys/user.h>

/** All general registers of a thread in a ptrace stop, as the kernel lays them out. */
struct thread_context {
    struct user_regs_struct raw;
};

/** Fails with errno ESRCH if the thread is gone, and ENOEXEC if it runs 32-bit code. */
MUST_CHECK bool arch_read_context(pid_t tid, struct thread_context *context);

/** Sets every register in one request, so that a tracer killed meanwhile sets all or none. */
MUST_CHECK bool arch_write_context(pid_t tid, const struct thread_context *context);

struct regs arch_context_regs(const struct thread_context *context);

/**
 * Looks in `bytes`, copied from `address`, for the frame that the kernel pushed when it switched
 * to an alternate signal stack. Returns the stack pointer that it interrupted, or 0.
 */
uint64_t arch_interrupted_sp(uint64_t address, const uint8_t *bytes, size_t size);
