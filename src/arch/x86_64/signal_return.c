#include "arch/frame_rule.h"

#include <string.h>
#include <ucontext.h>

bool arch_is_signal_return(const uint8_t *code, size_t size)
{
    // rt_sigreturn, with its number moved to rax or to eax.
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t narrow[] = {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05};
    return (size >= sizeof wide && memcmp(code, wide, sizeof wide) == 0) ||
           (size >= sizeof narrow && memcmp(code, narrow, sizeof narrow) == 0);
}

uint64_t arch_signal_frame_offset(int number)
{
    static const uint8_t slot[ARCH_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slot[number] * sizeof(greg_t);
}
