#pragma once

#include "target/tracer.h"

enum transfer_fate {
    TRANSFER_NOT_CUT, // It is whole, or would have been short anyway, or is no transfer.
    TRANSFER_CONTINUED,
    TRANSFER_LEFT_SHORT,
};

/**
 * If the held thread's call is a transfer that the stop cut short, readies the transfer stub to
 * make the rest of it, and changes `context` to go there. Until the caller writes that context,
 * the thread is unaffected.
 */
enum transfer_fate transfer_continue(const struct hold *hold, struct thread_context *context);

/** If `regs` are in the call of the transfer stub or the wait stub, makes them the program's own.
 */
void transfer_see_through_stub(struct process *process, pid_t tid, struct regs *regs);
