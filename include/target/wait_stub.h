#pragma once

#include "arch/wait_stub.h"
#include "target/tracer.h"

/*
 * A program may rely on a system call to keep its registers and its `timespec`. So a wait goes on
 * with another timeout from a stub, which afterwards puts the registers back.
 */

bool wait_stub_holds(const struct hold *hold);

/** Where the data of the held thread's wait stub is, or will be. */
uint64_t wait_stub_data_address(const struct hold *hold);

/**
 * Has the held thread, which is about to restart `original`, make `call` instead. `expiry` is as
 * in `struct wait_frame`. It commits with one register write, and updates `hold->context`.
 */
MUST_CHECK bool wait_stub_enter(struct hold *hold, const struct syscall *original,
                                const struct syscall *call, int64_t expiry,
                                const struct wait_data *data);

/** If `regs` are in the stub's call, makes them those of the program's own call. */
void wait_stub_see_through(struct process *process, pid_t tid, struct regs *regs);
