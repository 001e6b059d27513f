#include "target/wait_stub.h"

#include "target/padding.h"

#include <string.h>

/** It goes by the code, since an earlier sampler may have sent the thread there. */
static bool is_in_stub(struct process *process, pid_t tid, const struct regs *regs)
{
    uint8_t found[WAIT_STUB_SIZE];
    uint64_t pc = regs->value[ARCH_REG_PC], stub = pc & -UINT64_C(16);
    return pc - stub <= arch_wait_stub_resume_offset() && padding_may_begin(PADDING_WAIT, stub) &&
           process_read_through(process, tid, stub, found, sizeof found) == sizeof found &&
           memcmp(found, arch_wait_stub(), sizeof found) == 0;
}

void wait_stub_see_through(struct process *process, pid_t tid, struct regs *regs)
{
    struct wait_frame frame;
    if (is_in_stub(process, tid, regs) &&
        process_read_through(process, tid, regs->value[ARCH_REG_SP], &frame, sizeof frame) ==
            sizeof frame) {
        regs_set(regs, ARCH_REG_PC, frame.pc);
        regs_set(regs, ARCH_REG_SP, frame.sp);
    }
}

bool wait_stub_holds(const struct hold *hold)
{
    struct regs regs = arch_context_regs(&hold->context);
    return is_in_stub(hold->process, hold->tid, &regs);
}

/** The frame is far smaller than a signal's, and within the reserve of a goroutine's stack. */
static uint64_t frame_address(const struct hold *hold)
{
    uint64_t sp = arch_context_regs(&hold->context).value[ARCH_REG_SP];
    return wait_stub_holds(hold) ? sp
                                 : (sp - ARCH_RED_ZONE - sizeof(struct wait_frame)) & -UINT64_C(16);
}

uint64_t wait_stub_data_address(const struct hold *hold)
{
    return frame_address(hold) + offsetof(struct wait_frame, data);
}

static bool write_new_frame(const struct hold *hold, struct thread_context *context,
                            struct wait_frame *frame)
{
    uint64_t address = frame_address(hold);
    uint64_t stub = padding_place(hold, PADDING_WAIT, arch_wait_stub(), WAIT_STUB_SIZE);
    // Only ptrace's own writes make the main stack grow.
    return stub && arch_enter_wait_stub(hold->tid, context, stub, address, frame) &&
           (process_write_through(hold->process, hold->tid, address, frame, sizeof *frame) ||
            padding_write_code(hold, address, (const uint8_t *)frame, sizeof *frame));
}

bool wait_stub_enter(struct hold *hold, const struct syscall *original, const struct syscall *call,
                     int64_t expiry, const struct wait_data *data)
{
    struct thread_context context = hold->context;
    struct wait_frame frame = {.expiry = expiry, .number = original->number, .data = *data};
    memcpy(frame.argument, original->argument, sizeof frame.argument);
    if (wait_stub_holds(hold)
            ? !process_write_through(hold->process, hold->tid, wait_stub_data_address(hold), data,
                                     sizeof *data)
            : !write_new_frame(hold, &context, &frame))
        return false;
    arch_change_syscall(&context, call);
    if (!arch_write_context(hold->tid, &context))
        return false;
    hold->context = context;
    return true;
}
