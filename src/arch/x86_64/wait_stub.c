#include "arch/wait_stub.h"

enum {
    SYSCALL_LENGTH = 2
};

// It leaves the flags alone, and sp at the frame until it leaves. `syscall` gave up rcx and r11.
__asm__(".pushsection .rodata\n"
        "wait_stub:\n"
        "    syscall\n"
        "    mov 56(%rsp), %r11\n"
        "    mov (%rsp), %rcx\n"
        "    jrcxz 1f\n"
        "    xchg %rax, %rcx\n"
        "    jrcxz 1f\n"
        "    mov %rcx, %rax\n"
        "    loop 1f\n" // Unless the result is 1.
        "    mov 72(%rsp), %rax\n"
        "    lea -2(%r11), %r11\n"
        "1:  mov 8(%rsp), %rdi\n"
        "    mov 16(%rsp), %rsi\n"
        "    mov 24(%rsp), %rdx\n"
        "    mov 32(%rsp), %r10\n"
        "    mov 40(%rsp), %r8\n"
        "    mov 48(%rsp), %r9\n"
        "    mov 64(%rsp), %rsp\n"
        "    jmp *%r11\n"
        "    .fill wait_stub + 96 - ., 1, 0xcc\n"
        ".popsection");
extern const uint8_t wait_stub[WAIT_STUB_SIZE] __attribute__((visibility("hidden")));

const uint8_t *arch_wait_stub(void)
{
    return wait_stub;
}

size_t arch_wait_stub_resume_offset(void)
{
    return SYSCALL_LENGTH;
}

void arch_change_syscall(struct thread_context *context, const struct syscall *call)
{
    arch_restart_syscall(context, call);
}

bool arch_enter_wait_stub(pid_t tid, struct thread_context *context, uint64_t stub,
                          uint64_t address, struct wait_frame *frame)
{
    (void)tid;
    frame->pc = context->raw.rip;
    frame->sp = context->raw.rsp;
    context->raw.rip = context->raw.rcx = stub + SYSCALL_LENGTH;
    context->raw.rsp = address;
    return true;
}
