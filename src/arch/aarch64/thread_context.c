#include "arch/thread_context.h"

#include <signal.h>
#include <string.h>

struct regs arch_context_regs(const struct thread_context *context)
{
    // x0 to x30, sp and pc lie in the order of their DWARF numbers.
    struct regs regs = {.known = (UINT64_C(1) << ARCH_REG_COUNT) - 1};
    memcpy(regs.value, &context->raw, sizeof regs.value);
    return regs;
}

uint64_t arch_interrupted_sp(uint64_t address, const uint8_t *bytes, size_t size)
{
    const size_t first_record = offsetof(ucontext_t, uc_mcontext.__reserved);
    // The kernel aligns a ucontext to 16 bytes, and records in it the stack that it lies on.
    for (size_t offset = -address % 16; offset + first_record + 8 <= size; offset += 16) {
        uint32_t magic;
        memcpy(&magic, bytes + offset + first_record, sizeof magic);
        if (magic != FPSIMD_MAGIC)
            continue;
        stack_t stack;
        uint64_t sp;
        memcpy(&stack, bytes + offset + offsetof(ucontext_t, uc_stack), sizeof stack);
        memcpy(&sp, bytes + offset + offsetof(ucontext_t, uc_mcontext.sp), sizeof sp);
        uint64_t base = (uint64_t)stack.ss_sp;
        if (address - base < stack.ss_size && address + offset - base < stack.ss_size &&
            sp - base >= stack.ss_size)
            return sp;
    }
    return 0;
}
