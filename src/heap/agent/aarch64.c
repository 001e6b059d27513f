#include "internal.h"

enum {
    FIRST_PRESERVED = 19
};

/** What `agent_entry` pushes. */
struct entry_frame {
    struct agent_call call;
    uint64_t preserved[ARCH_REG_FP + 1 - FIRST_PRESERVED], return_address;
};
_Static_assert(sizeof(struct entry_frame) == 144, "agent_entry writes this layout");

// A slot jumps here with its descriptor in x9 and any site in x17. The frame pointer lets
// profilers and debuggers unwind through the agent.
__asm__(".pushsection .text.entry, \"ax\"\n"
        ".globl agent_entry\n"
        "agent_entry:\n"
        "    stp x29, x30, [sp, #-16]!\n"
        "    mov x29, sp\n"
        "    stp x0, x1, [sp, #-128]!\n"
        "    stp x2, x3, [sp, #16]\n"
        "    stp x9, x17, [sp, #32]\n"
        "    stp x19, x20, [sp, #48]\n"
        "    stp x21, x22, [sp, #64]\n"
        "    stp x23, x24, [sp, #80]\n"
        "    stp x25, x26, [sp, #96]\n"
        "    stp x27, x28, [sp, #112]\n"
        "    mov x0, sp\n"
        "    bl agent_handle\n"
        "    mov x16, x0\n"
        "    ldp x2, x3, [sp, #16]\n"
        "    ldp x0, x1, [sp], #128\n"
        "    ldp x29, x30, [sp], #16\n"
        "    cbz x16, 1f\n"
        "    br x16\n"
        "1:  ret\n"
        ".popsection");

uint64_t cpu_return_address(const struct agent_call *call)
{
    return ((const struct entry_frame *)call)->return_address;
}

void cpu_caller_regs(const struct agent_call *call, struct regs *regs)
{
    const struct entry_frame *frame = (const struct entry_frame *)call;
    regs->known = 0;
    for (int number = FIRST_PRESERVED; number <= ARCH_REG_FP; number++)
        regs_set(regs, number, frame->preserved[number - FIRST_PRESERVED]);
    regs_set(regs, ARCH_REG_SP, (uint64_t)(frame + 1));
    regs_set(regs, ARCH_REG_PC, frame->return_address);
}

uint64_t cpu_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

void cpu_copy(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    for (uint64_t low, high; size >= 16; size -= 16)
        __asm__ volatile("ldp %0, %1, [%2], #16\n"
                         "stp %0, %1, [%3], #16"
                         : "=&r"(low), "=&r"(high), "+r"(in), "+r"(out)
                         :
                         : "memory");
    while (size-- > 0)
        *(volatile uint8_t *)out++ = *in++;
}
