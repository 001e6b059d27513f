/*
 * No instruction sets the pc without a register to spare, and a system call discards SVE state. So
 * the frame is a signal frame, and the stub ends with rt_sigreturn. That would also make the kernel
 * forget the deadline of a sleep, so the stub finishes an interrupted sleep itself, first.
 */
#include "arch/call_stub.h"

#include "instruction.h"
#include "tracee.h"

#include <elf.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    ERESTARTSYS = 512,
    ERESTART_RESTARTBLOCK = 516,
    BRANCH_TYPE = 0xc00, // In pstate: the pc must be at a landing pad.
    NT_STREAMING_SVE = 0x40b,
    NT_MATRIX = 0x40c,
    NT_PERMISSION_OVERLAY = 0x40f,
    PERMISSION_OVERLAY_MAGIC = 0x504f4530,
    LONGEST_VECTOR = 64,       // Bytes. Longer ones do not fit in a plain signal frame.
    BRIEF_SLEEP = 2000000,     // Nanoseconds.
    NO_SUCH_STACK_MODE = 0x7f, // rt_sigreturn then leaves the alternate stack as it is.
};

struct frame_step {
    uint64_t function, x8, argument[SYSCALL_ARGUMENTS];
    int64_t result;
};

struct call_frame {
    union {
        struct signal_frame signal;
        struct {
            uint64_t errno_location, count, last_x0, last_call, no_errno;
        };
    };
    struct frame_step step[CALL_STEPS];
};
_Static_assert(offsetof(struct signal_frame, context.uc_sigmask) == 168 &&
                   offsetof(struct signal_frame, context.uc_mcontext.regs) == 312 &&
                   offsetof(struct signal_frame, context.uc_mcontext.__reserved) == 592 &&
                   offsetof(struct call_frame, step) == 4688 && sizeof(struct frame_step) == 72 &&
                   sizeof(struct call_frame) <= CALL_FRAME_SIZE,
               "the stub reads this layout");

// x20 is the step, x21 the steps left, x22 the address of errno and x23 its value.
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "call_stub:\n"
        "    str x7, [sp, #312 + 7 * 8]\n" // At a system call stop, the kernel hides it from us.
        "    ldp x16, x21, [sp]\n"
        "    add x0, sp, #32\n"
        "    cbz x16, 1f\n"
        "    blr x16\n"
        "1:  mov x22, x0\n"
        "    ldr w23, [x22]\n"
        "    mov x20, #4688\n"
        "    add x20, sp, x20\n"
        "2:  ldp x16, x8, [x20]\n"
        "    ldp x0, x1, [x20, #16]\n"
        "    ldp x2, x3, [x20, #32]\n"
        "    ldp x4, x5, [x20, #48]\n"
        "    cbz x16, 3f\n"
        "    blr x16\n"
        "    b 4f\n"
        "3:  svc #0\n"
        "4:  str x0, [x20, #64]\n"
        "    add x20, x20, #72\n"
        "    subs x21, x21, #1\n"
        "    b.ne 2b\n"
        "    str w23, [x22]\n"
        "    add x0, sp, #600\n" // A tracer that takes a sleeper back restores no vectors.
        "    ldp w1, w2, [x0], #8\n"
        "    msr fpsr, x1\n"
        "    msr fpcr, x2\n"
        "    .irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, "
        "v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d\n"
        "    ld1 {\\four}, [x0], #64\n"
        "    .endr\n"
        "    ldp x0, x8, [sp, #16]\n" // rt_sigreturn, or rt_sigprocmask(SIG_SETMASK, mask, 0, 8)
        "    add x1, sp, #168\n"
        "    mov x2, #0\n"
        "    mov x3, #8\n"
        "    svc #0\n"
        "call_stub_done:\n"
        "    mov x8, #128\n" // restart_syscall
        "    svc #0\n"
        "    str x0, [sp, #312]\n"
        "    mov x8, #139\n" // rt_sigreturn
        "    svc #0\n"
        "    .fill call_stub + 192 - ., 1, 0\n"
        ".popsection");
extern const uint8_t call_stub[192] __attribute__((visibility("hidden")));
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

/** How the kernel's scalable register sets begin. As long as a `struct sve_context`. */
struct scalable_header {
    uint32_t size, max_size;
    uint16_t vector_length, max_vector_length, is_live : 1, : 15, reserved;
};

static struct scalable_header scalable_header(pid_t tid, int type)
{
    struct scalable_header header = {0};
    tracee_register_set(tid, type, &header, sizeof header);
    return header;
}

/** The address of the `timespec` that counts from the start of `call`, or 0. */
static uint64_t relative_timeout(const struct syscall *call)
{
    switch (call->number) {
    case SYS_nanosleep:
        return call->argument[0];
    case SYS_clock_nanosleep:
        return call->argument[1] & TIMER_ABSTIME ? 0 : call->argument[2];
    case SYS_futex:
        return ((int)call->argument[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? call->argument[3] : 0;
    default:
        return 0;
    }
}

bool arch_can_enter_call_stub(pid_t tid, const struct thread_context *context)
{
    struct stopped_syscall stopped = arch_stopped_syscall(tid, context);
    // Only at the stop that ends a system call is the restart still to be decided.
    if (stopped.outcome == SYSCALL_RETURNED && stopped.result <= -ERESTARTSYS &&
        stopped.result >= -ERESTART_RESTARTBLOCK)
        return false;
    // The kernel turns a sleep into restart_syscall only if the pc stays. By the next stop it has.
    uint64_t timeout = stopped.outcome == SYSCALL_RESTARTING ? relative_timeout(&stopped.call) : 0;
    if (timeout && (tracee_word(tid, timeout) || tracee_word(tid, timeout + 8) > BRIEF_SLEEP))
        return false;
    struct scalable_header vectors = scalable_header(tid, NT_ARM_SVE);
    return !(vectors.is_live && vectors.vector_length > LONGEST_VECTOR) &&
           !scalable_header(tid, NT_STREAMING_SVE).is_live &&
           scalable_header(tid, NT_MATRIX).size <= sizeof vectors && !tracee_guards_returns(tid);
}

/** Given no such record, the first kernels with overlays load the register with rubbish. */
static uint8_t *save_overlay(pid_t tid, uint8_t *record)
{
    struct {
        struct _aarch64_ctx head;
        uint64_t permissions;
    } overlay = {{PERMISSION_OVERLAY_MAGIC, sizeof overlay}};
    if (!tracee_register_set(tid, NT_PERMISSION_OVERLAY, &overlay.permissions,
                             sizeof overlay.permissions))
        return record;
    return mempcpy(record, &overlay, sizeof overlay);
}

/** Writes the records of a signal frame. Zeros end them. */
static void save_vectors(pid_t tid, uint8_t *records)
{
    struct user_fpsimd_struct simd = {0};
    tracee_register_set(tid, NT_PRFPREG, &simd, sizeof simd);
    struct fpsimd_context plain = {{FPSIMD_MAGIC, sizeof plain}, simd.fpsr, simd.fpcr};
    memcpy(plain.vregs, simd.vregs, sizeof plain.vregs);
    records = save_overlay(tid, mempcpy(records, &plain, sizeof plain));

    struct scalable_header header = scalable_header(tid, NT_ARM_SVE);
    if (!header.is_live || header.vector_length > LONGEST_VECTOR)
        return;
    // After their headers, the register set and the record have the same layout.
    uint32_t size = (uint32_t)(SVE_SIG_CONTEXT_SIZE(header.vector_length / 16U) + 15) / 16 * 16;
    struct sve_context scalable = {{SVE_MAGIC, size}, header.vector_length};
    tracee_register_set(tid, NT_ARM_SVE, records, size);
    memcpy(records, &scalable, sizeof scalable);
}

void arch_build_call_frame(uint8_t frame[CALL_FRAME_SIZE], const struct call_plan *plan, pid_t tid,
                           const struct thread_context *interrupted, uint64_t mask)
{
    struct call_frame built;
    memset(&built, 0, sizeof built);
    ucontext_t *saved = &built.signal.context;
    saved->uc_stack.ss_flags = NO_SUCH_STACK_MODE;
    memcpy(&saved->uc_sigmask, &mask, sizeof mask);
    memcpy((uint8_t *)saved + offsetof(ucontext_t, uc_mcontext.regs), &interrupted->raw,
           sizeof interrupted->raw);
    save_vectors(tid, saved->uc_mcontext.__reserved);

    struct stopped_syscall stopped = arch_stopped_syscall(tid, interrupted);
    bool sleeps =
        stopped.outcome == SYSCALL_RESTARTING && stopped.call.number == SYS_restart_syscall;
    saved->uc_mcontext.pc += sleeps ? A64_SIZE : 0;
    built.last_call = sleeps ? SYS_rt_sigprocmask : SYS_rt_sigreturn;
    built.last_x0 = sleeps ? SIG_SETMASK : NO_FIRST_ARGUMENT;
    built.errno_location = plan->errno_location;
    built.count = plan->count;
    for (unsigned index = 0; index < plan->count; index++) {
        const struct call_step *step = &plan->step[index];
        built.step[index].function = step->function;
        built.step[index].x8 = step->function ? step->result_area : (uint64_t)step->number;
        memcpy(built.step[index].argument, step->argument, sizeof step->argument);
    }
    memset(frame, 0, CALL_FRAME_SIZE);
    memcpy(frame, &built, sizeof built);
}

void arch_read_call_results(const uint8_t frame[CALL_FRAME_SIZE], struct call_plan *plan,
                            struct thread_context *interrupted)
{
    struct call_frame done;
    memcpy(&done, frame, sizeof done);
    for (unsigned index = 0; index < plan->count; index++)
        plan->step[index].result = done.step[index].result;
    interrupted->raw.regs[7] = done.signal.context.uc_mcontext.regs[7];
}

void arch_enter_call_stub(struct thread_context *context, uint64_t stub, uint64_t frame)
{
    context->raw.pc = stub;
    context->raw.sp = frame;
    context->raw.pstate &= ~(uint64_t)BRANCH_TYPE;
}

uint64_t arch_thread_pointer(pid_t tid, const struct thread_context *context)
{
    (void)context;
    uint64_t pointer = 0;
    tracee_register_set(tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

bool arch_has_shadow_stack(const char *status)
{
    (void)status; // Only a stopped thread tells: see `arch_can_enter_call_stub`.
    return false;
}
