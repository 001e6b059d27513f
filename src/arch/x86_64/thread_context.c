#include "arch/thread_context.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

bool arch_read_context(pid_t tid, struct thread_context *context)
{
    struct iovec buffer = {&context->raw, sizeof context->raw};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) != 0)
        return false;
    errno = ENOEXEC;
    return buffer.iov_len == sizeof context->raw;
}

bool arch_write_context(pid_t tid, const struct thread_context *context)
{
    struct user_regs_struct raw = context->raw;
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&raw, sizeof raw}) == 0;
}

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
