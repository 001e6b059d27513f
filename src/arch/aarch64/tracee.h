#pragma once

#include "arch/thread_context.h"

#include <signal.h>

/* What the files of this folder ask of a stopped thread. */

/** What the kernel pushes for a handler, and rt_sigreturn finds at the stack pointer. */
struct signal_frame {
    siginfo_t info;
    ucontext_t context;
};

/** An argument of no call. Our stub leaves it in the kernel where no first argument is true. */
#define NO_FIRST_ARGUMENT UINT64_MAX

/** Returns 0 for what cannot be read. */
uint64_t tracee_word(pid_t tid, uint64_t address);
uint32_t tracee_instruction(pid_t tid, uint64_t address);

/** Returns the bytes that it read of register set `type`: 0 if this CPU lacks it. */
size_t tracee_register_set(pid_t tid, int type, void *buffer, size_t size);

/** A guarded control stack faults on a return that no call matches, as our stubs make. */
bool tracee_guards_returns(pid_t tid);

/**
 * `svc` keeps every register but x0, and a stub needs two to return. IP0 and IP1 are free if each
 * path from `pc` reaches a call or a return without using them.
 */
bool tracee_scratch_is_free(pid_t tid, uint64_t pc);
