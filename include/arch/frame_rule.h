#pragma once

#include "arch/regs.h"
#include "base/attributes.h"

#include <stddef.h>

#if defined(__x86_64__)
/** What a call preserves, besides the stack pointer: rbx, rbp and r12 to r15. */
#define ARCH_PRESERVED_REGS UINT64_C(0xf048)
enum {
    ARCH_RULE_STEPS = 8
};
#elif defined(__aarch64__)
#define ARCH_PRESERVED_REGS UINT64_C(0x3ff80000) // x19 to x29.
enum {
    ARCH_RULE_STEPS = 13
};
#endif

/** The caller's register `target` is `base + offset` in this frame, or the word stored there. */
struct rule_step {
    uint8_t target, base;
    bool load;
    int32_t offset;
};

/** How to get from the registers at one address to those of its caller. */
struct frame_rule {
    uint32_t kept; // Bit N is set when the caller's register N is this frame's.
    uint32_t count;
    struct rule_step step[ARCH_RULE_STEPS]; // The stack pointer, the pc, then any others.
};

enum {
    RULE_STEP_SP,
    RULE_STEP_PC
};

static inline void frame_rule_add(struct frame_rule *rule, int target, int base, bool load,
                                  int64_t offset)
{
    rule->step[rule->count++] =
        (struct rule_step){(uint8_t)target, (uint8_t)base, load, (int32_t)offset};
}
