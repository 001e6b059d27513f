#include "arch/thread_context.h"

#include <string.h>
#include <ucontext.h>

struct regs arch_context_regs(const struct thread_context *context)
{
    const struct user_regs_struct *raw = &context->raw;
    return (struct regs){
        .value = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp, raw->rsp,
                  raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13, raw->r14, raw->r15,
                  raw->rip},
        .known = (1 << ARCH_REG_COUNT) - 1,
    };
}

uint64_t arch_interrupted_sp(uint64_t address, const uint8_t *bytes, size_t size)
{
    const size_t saved_sp = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
    const size_t saved_segments = offsetof(ucontext_t, uc_mcontext.gregs[REG_CSGSFS]);
    const uint16_t user_code_segment = 0x33;
    // The kernel aligns a ucontext to 16 bytes, and records in it the stack that it lies on.
    for (size_t offset = -address % 16; offset + saved_segments + 8 <= size; offset += 16) {
        uint16_t segment;
        memcpy(&segment, bytes + offset + saved_segments, sizeof segment);
        if (segment != user_code_segment)
            continue;
        stack_t stack;
        uint64_t sp;
        memcpy(&stack, bytes + offset + offsetof(ucontext_t, uc_stack), sizeof stack);
        memcpy(&sp, bytes + offset + saved_sp, sizeof sp);
        uint64_t base = (uint64_t)stack.ss_sp;
        if (address + ARCH_RED_ZONE - base < stack.ss_size &&
            address + offset - base < stack.ss_size && sp - base >= stack.ss_size)
            return sp;
    }
    return 0;
}
