#include "arch/return_site.h"

#include <string.h>
#include <ucontext.h>

enum {
    CALL_RELATIVE = 0xe8,
    CALL_INDIRECT = 0xff, // With 2 in the middle field of its ModRM byte.
};

static const char SYSCALL[] = "\x0f\x05";

/** The length of an indirect call from its opcode on. */
static size_t indirect_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return 2;
    bool has_sib = base == 4, has_no_base = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    return 2U + has_sib + (mode == 1 ? 1U : mode == 2 || has_no_base ? 4U : 0U);
}

bool arch_follows_call(const struct return_site *site, uint64_t *target)
{
    const uint8_t *end = site->before + sizeof site->before;
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    *target = end[-5] == CALL_RELATIVE ? site->pc + (uint64_t)distance : 0;
    for (size_t length = 2; length <= 7; length++) {
        const uint8_t *call = end - length;
        if (call[0] == CALL_INDIRECT && (call[1] >> 3 & 7) == 2 &&
            indirect_length(call[1], length > 2 ? call[2] : 0) == length)
            return true;
    }
    return *target != 0;
}

/** Whether the site is just before or just after `move`, which `syscall` follows. */
static bool is_at_system_call(const struct return_site *site, const char *move, size_t length)
{
    const uint8_t *before = site->before + sizeof site->before - length;
    return (memcmp(site->after, move, length) == 0 &&
            memcmp(site->after + length, SYSCALL, 2) == 0) ||
           (memcmp(before, move, length) == 0 && memcmp(site->after, SYSCALL, 2) == 0);
}

bool arch_is_signal_return(const struct return_site *site)
{
    // The number of rt_sigreturn, moved to rax or to eax.
    return is_at_system_call(site, "\x48\xc7\xc0\x0f\0\0\0", 7) ||
           is_at_system_call(site, "\xb8\x0f\0\0\0", 5);
}

uint64_t arch_signal_frame_offset(int number)
{
    static const uint8_t slot[ARCH_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slot[number] * sizeof(greg_t);
}

bool arch_is_interpreter_return(const struct return_site *site)
{
    // It takes its stack pointer back from its frame: mov -16(%rbp), %rsp; or %rcx since JDK 21.
    return memcmp(site->after, "\x48\x8b\x65\xf0", 4) == 0 ||
           memcmp(site->after, "\x48\x8b\x4d\xf0\x48\x8d\x64\xcd", 8) == 0;
}

uint64_t arch_interpreter_sender_slot(uint64_t fp)
{
    return fp - 8;
}

const uint8_t *arch_last_hotspot_prologue(const uint8_t *code, size_t size)
{
    // It touches the stack far below, mov %eax, -N(%rsp), and then pushes %rbp.
    for (size_t end = size; end >= 8; end--) {
        const uint8_t *start = code + end - 8;
        if (memcmp(start, "\x89\x84\x24\x00", 4) == 0 && memcmp(start + 6, "\xff\x55", 2) == 0)
            return start;
    }
    return NULL;
}

bool arch_is_thread_start(const struct return_site *site)
{
    // A system call, then xor %ebp, %ebp: the ABI's mark of an outermost frame.
    const uint8_t *end = site->before + sizeof site->before;
    const uint8_t *syscall = memmem(site->before, sizeof site->before, SYSCALL, 2);
    return syscall && memmem(syscall, (size_t)(end - syscall), "\x31\xed", 2);
}

struct frame_rule arch_frame_pointer_rule(void)
{
    struct frame_rule rule = {0};
    frame_rule_add(&rule, ARCH_REG_SP, ARCH_REG_FP, false, 16);
    frame_rule_add(&rule, ARCH_REG_PC, ARCH_REG_FP, true, 8);
    frame_rule_add(&rule, ARCH_REG_FP, ARCH_REG_FP, true, 0);
    return rule;
}
