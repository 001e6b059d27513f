#include "arch/return_site.h"

#include "instruction.h"
#include "tracee.h"

#include <string.h>
#include <sys/syscall.h>

/** The instruction `index` places after the site, or before it if negative. */
static uint32_t at(const struct return_site *site, ptrdiff_t index)
{
    uint32_t word;
    memcpy(&word, (index < 0 ? site->before + sizeof site->before : site->after) + index * A64_SIZE,
           sizeof word);
    return site->pc % A64_SIZE ? 0 : word;
}

bool arch_follows_call(const struct return_site *site, uint64_t *target)
{
    struct a64_branch branch = a64_branch(at(site, -1), site->pc - A64_SIZE);
    *target = branch.flow == A64_CALL ? branch.target : 0;
    return branch.flow == A64_CALL || branch.flow == A64_CALL_REGISTER;
}

static bool makes_system_call(const struct return_site *site, ptrdiff_t index, unsigned number)
{
    return at(site, index) == A64_MOV_X8(number) && at(site, index + 1) == A64_SVC;
}

bool arch_is_signal_return(const struct return_site *site)
{
    return makes_system_call(site, 0, SYS_rt_sigreturn) ||
           makes_system_call(site, -1, SYS_rt_sigreturn);
}

uint64_t arch_signal_frame_offset(int number)
{
    return offsetof(struct signal_frame, context.uc_mcontext.regs) +
           (size_t)number * sizeof(uint64_t);
}

bool arch_is_interpreter_return(const struct return_site *site)
{
    // It takes its stack pointer back from its frame, and clears the slot.
    const uint32_t load_any_register = 0xf85f03a0, clear = 0xf81f03bf; // At [x29, #-16].
    return (at(site, 0) & ~31U) == load_any_register &&
           (at(site, 1) == clear || at(site, 2) == clear);
}

uint64_t arch_interpreter_sender_slot(uint64_t fp)
{
    return fp - 8;
}

const uint8_t *arch_last_hotspot_prologue(const uint8_t *code, size_t size)
{
    (void)code, (void)size; // Here the walk to the return has to do without.
    return NULL;
}

bool arch_is_thread_start(const struct return_site *site)
{
    return a64_branch(at(site, -1), 0).flow == A64_CALL_REGISTER &&
           makes_system_call(site, 0, SYS_exit);
}

struct frame_rule arch_frame_pointer_rule(void)
{
    struct frame_rule rule = {0};
    frame_rule_add(&rule, ARCH_REG_SP, ARCH_REG_FP, false, 16);
    frame_rule_add(&rule, ARCH_REG_PC, ARCH_REG_FP, true, 8);
    frame_rule_add(&rule, ARCH_REG_FP, ARCH_REG_FP, true, 0);
    return rule;
}
