#include "arch/call_stub.h"

#include <cpuid.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    ERESTART_RESTARTBLOCK = 516,
    SYSCALL_LENGTH = 2,
    PLAIN_FLAGS = 0x202,
    // x87, SSE, AVX, AVX-512 and APX. No allocator touches the protection keys or AMX's tiles.
    XSAVE_COMPONENTS = 0x800e7,
};

enum extended_save {
    SAVE_NOTHING,
    SAVE_FXSAVE,
    SAVE_XSAVE,
};

struct frame_step {
    uint64_t function, number, argument[SYSCALL_ARGUMENTS];
    int64_t result;
};

struct call_frame {
    uint64_t mask, errno_location, count, components;
    uint64_t extended_save;
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rip, cs, flags, rsp, ss; // As `iretq` pops them.
    struct frame_step step[CALL_STEPS];
};
_Static_assert(offsetof(struct call_frame, rax) == 40 && offsetof(struct call_frame, step) == 200 &&
                   sizeof(struct frame_step) == 72 && sizeof(struct call_frame) <= CALL_FRAME_SIZE,
               "the stub reads this layout");

// rbp is the frame, rbx the step, r12 the steps left, r13 the address of errno and r14 its value.
// `iretq` sets pc, flags and sp at once, and so writes nothing near the red zone.
__asm__(".pushsection .rodata\n"
        "call_stub:\n"
        "    mov %rsp, %rbp\n"
        "    cmpb $1, 32(%rbp)\n"
        "    jb 3f\n"
        "    sub $2688, %rsp\n"
        "    and $-64, %rsp\n"
        "    fxsave64 (%rsp)\n"
        "    cmpb $1, 32(%rbp)\n"
        "    je 2f\n"
        "    lea 512(%rsp), %rdi\n" // `xrstor` faults unless the header began as zeros.
        "    xor %eax, %eax\n"
        "    mov $8, %ecx\n"
        "    rep stosq\n"
        "    mov 24(%rbp), %eax\n"
        "    xor %edx, %edx\n"
        "    xsave64 (%rsp)\n"
        "2:  fninit\n"
        "3:  mov 8(%rbp), %rax\n"
        "    lea 8(%rbp), %r13\n"
        "    test %rax, %rax\n"
        "    jz 4f\n"
        "    call *%rax\n"
        "    mov %rax, %r13\n"
        "4:  mov (%r13), %r14d\n"
        "    mov 16(%rbp), %r12\n"
        "    lea 200(%rbp), %rbx\n"
        "5:  mov (%rbx), %r11\n"
        "    mov 8(%rbx), %rax\n"
        "    mov 16(%rbx), %rdi\n"
        "    mov 24(%rbx), %rsi\n"
        "    mov 32(%rbx), %rdx\n"
        "    mov 40(%rbx), %rcx\n"
        "    mov 48(%rbx), %r8\n"
        "    mov 56(%rbx), %r9\n"
        "    test %r11, %r11\n"
        "    jz 6f\n"
        "    call *%r11\n"
        "    jmp 7f\n"
        "6:  mov %rcx, %r10\n"
        "    syscall\n"
        "7:  mov %rax, 64(%rbx)\n"
        "    add $72, %rbx\n"
        "    dec %r12\n"
        "    jnz 5b\n"
        "    mov %r14d, (%r13)\n"
        "    cmpb $1, 32(%rbp)\n"
        "    jb 9f\n"
        "    je 8f\n"
        "    mov 24(%rbp), %eax\n"
        "    xor %edx, %edx\n"
        "    xrstor64 (%rsp)\n"
        "    jmp 9f\n"
        "8:  fxrstor64 (%rsp)\n"
        "9:  mov %rbp, %rsp\n"
        "    mov $14, %eax\n" // rt_sigprocmask(SIG_SETMASK, &frame->mask, NULL, 8)
        "    mov $2, %edi\n"
        "    mov %rbp, %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "call_stub_done:\n"
        "    add $40, %rsp\n"
        "    .irp reg, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "    pop %\\reg\n"
        "    .endr\n"
        "    iretq\n"
        "    .fill call_stub + 256 - ., 1, 0xcc\n"
        ".popsection");
extern const uint8_t call_stub[256] __attribute__((visibility("hidden")));
extern const uint8_t call_stub_done[] __attribute__((visibility("hidden")));

const uint8_t *arch_call_stub(size_t *size)
{
    *size = sizeof call_stub;
    return call_stub;
}

size_t arch_call_stub_done_offset(void)
{
    return (uintptr_t)call_stub_done - (uintptr_t)call_stub;
}

static bool has_xsave(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_OSXSAVE;
}

/** The registers as the kernel would leave them on its way back, with no handler to run. */
static struct user_regs_struct resumed(pid_t tid, const struct thread_context *interrupted)
{
    struct user_regs_struct raw = interrupted->raw;
    struct stopped_syscall stopped = arch_stopped_syscall(tid, interrupted);
    if (stopped.outcome == SYSCALL_RESTARTING) {
        raw.rip -= SYSCALL_LENGTH;
        raw.rax = stopped.result == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : raw.orig_rax;
    }
    return raw;
}

bool arch_can_enter_call_stub(pid_t tid, const struct thread_context *context)
{
    (void)tid, (void)context;
    return true;
}

void arch_build_call_frame(uint8_t frame[CALL_FRAME_SIZE], const struct call_plan *plan, pid_t tid,
                           const struct thread_context *interrupted, uint64_t mask)
{
    struct user_regs_struct r = resumed(tid, interrupted);
    // clang-format off
    struct call_frame built = {
        mask, plan->errno_location, plan->count, XSAVE_COMPONENTS, SAVE_NOTHING,
        r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp,
        r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
        r.rip, r.cs, r.eflags, r.rsp, r.ss,
    };
    // clang-format on
    for (unsigned index = 0; index < plan->count; index++) {
        const struct call_step *step = &plan->step[index];
        size_t hidden = step->result_area ? 1 : 0;
        built.step[index] =
            (struct frame_step){step->function, (uint64_t)step->number, {step->result_area}};
        memcpy(built.step[index].argument + hidden, step->argument,
               (SYSCALL_ARGUMENTS - hidden) * sizeof *step->argument);
        if (step->function && !built.extended_save)
            built.extended_save = has_xsave() ? SAVE_XSAVE : SAVE_FXSAVE;
    }
    memset(frame, 0, CALL_FRAME_SIZE);
    memcpy(frame, &built, sizeof built);
}

void arch_read_call_results(const uint8_t frame[CALL_FRAME_SIZE], struct call_plan *plan,
                            struct thread_context *interrupted)
{
    (void)interrupted;
    struct call_frame done;
    memcpy(&done, frame, sizeof done);
    for (unsigned index = 0; index < plan->count; index++)
        plan->step[index].result = done.step[index].result;
}

void arch_enter_call_stub(struct thread_context *context, uint64_t stub, uint64_t frame)
{
    context->raw.rip = stub;
    context->raw.rsp = frame;
    context->raw.eflags = PLAIN_FLAGS;
    context->raw.orig_rax = (uint64_t)-1;
}

uint64_t arch_thread_pointer(pid_t tid, const struct thread_context *context)
{
    (void)tid;
    return context->raw.fs_base;
}

bool arch_has_shadow_stack(const char *status)
{
    return strstr(status, "\nx86_Thread_features:\tshstk") != NULL;
}
