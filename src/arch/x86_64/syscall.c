#include "arch/syscall.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

// From the kernel's include/linux/errno.h. Only a tracer ever sees them.
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516
};

enum {
    SYSCALL_INSTRUCTION = 0x050f,
    SYSCALL_LENGTH = 2
};

// It leaves the flags alone, and sp at the frame until it leaves. `syscall` gave up rcx anyway.
__asm__(".pushsection .rodata\n"
        "transfer_stub:\n"
        "    syscall\n"
        "    cqo\n"
        "    mov %rdx, %rcx\n"
        "    jrcxz 1f\n"
        "    mov $0, %eax\n"
        "1:  mov (%rsp), %rcx\n"
        "    lea (%rax, %rcx), %rax\n"
        "    mov 8(%rsp), %rdi\n"
        "    mov 16(%rsp), %rsi\n"
        "    mov 24(%rsp), %rdx\n"
        "    mov 32(%rsp), %r10\n"
        "    mov 40(%rsp), %r8\n"
        "    mov 48(%rsp), %r9\n"
        "    mov 56(%rsp), %rcx\n"
        "    mov 64(%rsp), %rsp\n"
        "    jmp *%rcx\n"
        "    .fill transfer_stub + 64 - ., 1, 0xcc\n"
        ".popsection");
extern const uint8_t transfer_stub[64] __attribute__((visibility("hidden")));
_Static_assert(offsetof(struct transfer_frame, sp) == 64, "the stub reads this layout");

/**
 * The call's number outlives the call: it is still set when the kernel has stepped back to run
 * the call again, or has entered a signal handler. Then rax is no result.
 */
static bool follows_syscall(pid_t tid, const struct user_regs_struct *raw)
{
    // `syscall` leaves its return address in rcx, except on CPUs that deliver it by FRED.
    return raw->rcx == raw->rip || (uint16_t)ptrace(PTRACE_PEEKTEXT, tid, raw->rip - SYSCALL_LENGTH,
                                                    NULL) == SYSCALL_INSTRUCTION;
}

struct stopped_syscall arch_stopped_syscall(pid_t tid, const struct thread_context *context)
{
    const struct user_regs_struct *raw = &context->raw;
    if ((long)raw->orig_rax < 0 || !follows_syscall(tid, raw))
        return (struct stopped_syscall){.outcome = SYSCALL_NONE, .call.number = -1};
    int64_t result = (int64_t)raw->rax;
    return (struct stopped_syscall){
        .outcome = result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK ? SYSCALL_RESTARTING
                                                                              : SYSCALL_RETURNED,
        .call = {(long)raw->orig_rax, {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9}},
        .result = result,
    };
}

bool arch_confirm_disturbed(pid_t tid, const struct thread_context *context, int signal,
                            struct syscall *call)
{
    // The kernel decides after the stop, and drops our restart if a handler runs.
    (void)tid, (void)context, (void)signal, (void)call;
    return true;
}

bool arch_first_argument_is_sure(pid_t tid)
{
    (void)tid;
    return true;
}

bool arch_has_left_syscall(pid_t tid, const struct thread_context *context)
{
    (void)tid, (void)context;
    return false;
}

bool arch_returns_from_exec(const struct thread_context *context)
{
    // The kernel clears the registers; a call that failed, or a signal's handler, has arguments.
    const struct user_regs_struct *raw = &context->raw;
    return (raw->orig_rax == SYS_execve || raw->orig_rax == SYS_execveat) &&
           !(raw->rax | raw->rdi | raw->rsi);
}

void arch_restart_syscall(struct thread_context *context, const struct syscall *call)
{
    struct user_regs_struct *raw = &context->raw;
    raw->rax = (uint64_t)-ERESTARTNOHAND;
    raw->orig_rax = (uint64_t)call->number;
    raw->rdi = call->argument[0];
    raw->rsi = call->argument[1];
    raw->rdx = call->argument[2];
    raw->r10 = call->argument[3];
    raw->r8 = call->argument[4];
    raw->r9 = call->argument[5];
}

const uint8_t *arch_transfer_stub(size_t *size)
{
    *size = sizeof transfer_stub;
    return transfer_stub;
}

size_t arch_transfer_stub_resume_offset(void)
{
    return SYSCALL_LENGTH;
}

bool arch_enter_transfer_stub(pid_t tid, struct thread_context *context, const struct syscall *call,
                              uint64_t stub, uint64_t frame)
{
    (void)tid;
    context->raw.rip = context->raw.rcx = stub + SYSCALL_LENGTH;
    context->raw.rsp = frame;
    arch_restart_syscall(context, call);
    return true;
}
