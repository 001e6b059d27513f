#include "internal.h"

/** What `agent_entry` pushes. */
struct entry_frame {
    struct agent_call call;
    uint64_t rbx, r12, r13, r14, r15, alignment;
    uint64_t rbp, return_address;
};

// A slot jumps here with its descriptor in rax and any site in r11. The frame pointer lets
// profilers and debuggers unwind through the agent.
__asm__(".pushsection .text.entry, \"ax\"\n"
        ".globl agent_entry\n"
        "agent_entry:\n"
        "    push %rbp\n"
        "    mov %rsp, %rbp\n"
        "    .irp reg, rax, r15, r14, r13, r12, rbx, r11, rax, rcx, rdx, rsi, rdi\n"
        "    push %\\reg\n"
        "    .endr\n"
        "    mov %rsp, %rdi\n"
        "    call agent_handle\n"
        "    pop %rdi\n"
        "    pop %rsi\n"
        "    pop %rdx\n"
        "    pop %rcx\n"
        "    leave\n"
        "    test %rax, %rax\n"
        "    jz 1f\n"
        "    jmp *%rax\n"
        "1:  mov %rdi, %rax\n"
        "    ret\n"
        ".popsection");

uint64_t cpu_return_address(const struct agent_call *call)
{
    return ((const struct entry_frame *)call)->return_address;
}

void cpu_caller_regs(const struct agent_call *call, struct regs *regs)
{
    const struct entry_frame *frame = (const struct entry_frame *)call;
    regs->known = 0;
    regs_set(regs, 3, frame->rbx);
    regs_set(regs, 12, frame->r12);
    regs_set(regs, 13, frame->r13);
    regs_set(regs, 14, frame->r14);
    regs_set(regs, 15, frame->r15);
    regs_set(regs, ARCH_REG_FP, frame->rbp);
    regs_set(regs, ARCH_REG_SP, (uint64_t)(frame + 1));
    regs_set(regs, ARCH_REG_PC, frame->return_address);
}

uint64_t cpu_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

long cpu_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

void cpu_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}
