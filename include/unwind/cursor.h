#pragma once

#include "arch/return_site.h"
#include "unwind/unwinder.h"

/** One frame of a stack that is being unwound. The tiers of the unwinder move it to the caller. */
struct cursor {
    struct address_space *space;
    const struct stack_copy *copy;
    struct regs regs;
    bool after_call;           // The pc is a return address.
    struct code_region region; // That holds `cursor_address`.
    uint64_t stack_top;
    bool did_without_fp; // In a frame whose table wanted it.
};

/** How an attempt to move a cursor ended: STEP_DONE, or an `enum unwind_end`. */
enum step {
    STEP_ROOT = UNWIND_ROOT,
    STEP_OUT_OF_STACK = UNWIND_OUT_OF_STACK,
    STEP_OTHER_STACK = UNWIND_OTHER_STACK,
    STEP_NEEDS_REGISTERS = UNWIND_NEEDS_REGISTERS,
    STEP_LOST = UNWIND_LOST,
    STEP_DONE,
};

static inline uint64_t cursor_pc(const struct cursor *cursor)
{
    return cursor->regs.value[ARCH_REG_PC];
}

static inline uint64_t cursor_sp(const struct cursor *cursor)
{
    return cursor->regs.value[ARCH_REG_SP];
}

/** A call that never returns can be its function's last instruction, so step back into it. */
static inline uint64_t cursor_address(const struct cursor *cursor)
{
    return cursor_pc(cursor) - cursor->after_call;
}

/** Reads a word that the unwinding depends on, so that the next copy must hold it too. */
static inline bool cursor_read(struct cursor *cursor, uint64_t address, uint64_t *word)
{
    if (!stack_copy_read(cursor->copy, address, word))
        return false;
    if (address + sizeof *word > cursor->stack_top)
        cursor->stack_top = address + sizeof *word;
    return true;
}

/** Reads code, in any region. Returns the bytes read. */
size_t cursor_read_code(const struct cursor *cursor, uint64_t address, void *buffer, size_t size);

/** Fails if `pc` is not in code. */
MUST_CHECK bool cursor_read_site(const struct cursor *cursor, uint64_t pc,
                                 struct return_site *site);

/** Moves from the trampoline of a signal handler to what the signal interrupted. */
enum step cursor_leave_signal(struct cursor *cursor);

/** Moves to the caller by `rule`. On failure the registers stay as they were. */
static inline enum step cursor_apply(struct cursor *cursor, const struct frame_rule *rule)
{
    struct regs *regs = &cursor->regs;
    uint64_t value[ARCH_RULE_STEPS], known = regs->known & rule->kept;
    for (unsigned index = 0; index < rule->count; index++) {
        struct rule_step step = rule->step[index];
        bool has_base = regs_has(regs, step.base);
        value[index] = regs->value[step.base] + (uint64_t)step.offset;
        if (has_base && (!step.load || cursor_read(cursor, value[index], &value[index])))
            known |= UINT64_C(1) << step.target;
        else if (index <= RULE_STEP_PC)
            return has_base ? STEP_OUT_OF_STACK : STEP_NEEDS_REGISTERS;
    }
    for (unsigned index = 0; index < rule->count; index++)
        regs->value[rule->step[index].target] = value[index];
    regs->value[ARCH_REG_PC] = arch_code_address(regs->value[ARCH_REG_PC]);
    regs->known = known;
    cursor->after_call = true;
    return STEP_DONE;
}
