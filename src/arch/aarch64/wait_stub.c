#include "arch/wait_stub.h"

#include "instruction.h"
#include "tracee.h"

#include <string.h>

// It leaves the flags alone, and x16 and x17 as the transfer stub does.
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "wait_stub:\n"
        "    svc #0\n"
        "    ldp x17, x16, [sp, #56]\n"
        "    ldr x1, [sp]\n"
        "    cbz x1, 2f\n"
        "    tbnz x0, #63, 2f\n"
        "    cbz x0, 1f\n"
        "    ldr x1, [sp, #8]\n"
        "    sub x17, x17, #4\n"
        "1:  mov x0, x1\n"
        "2:  ldp x1, x2, [sp, #16]\n"
        "    ldp x3, x4, [sp, #32]\n"
        "    ldr x5, [sp, #48]\n"
        "    ldr x8, [sp, #72]\n"
        "    mov sp, x16\n"
        "    mov x16, x0\n"
        "    ret x17\n"
        "    .fill wait_stub + 96 - ., 1, 0\n"
        ".popsection");
extern const uint8_t wait_stub[WAIT_STUB_SIZE] __attribute__((visibility("hidden")));

const uint8_t *arch_wait_stub(void)
{
    return wait_stub;
}

size_t arch_wait_stub_resume_offset(void)
{
    return A64_SIZE;
}

void arch_change_syscall(struct thread_context *context, const struct syscall *call)
{
    context->raw.regs[8] = (uint64_t)call->number;
    memcpy(context->raw.regs, call->argument, sizeof call->argument);
}

bool arch_enter_wait_stub(pid_t tid, struct thread_context *context, uint64_t stub,
                          uint64_t address, struct wait_frame *frame)
{
    frame->pc = context->raw.pc + A64_SIZE;
    frame->sp = context->raw.sp;
    context->raw.pc = stub;
    context->raw.sp = address;
    return tracee_scratch_is_free(tid, frame->pc) && !tracee_guards_returns(tid);
}
