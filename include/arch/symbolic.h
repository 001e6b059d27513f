#pragma once

#include "arch/frame_rule.h"

/* Registers and stack as symbols: what each register held when a walk of the code began. */

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, // `offset`.
    VALUE_SUM,      // `base + offset`.
    VALUE_LOADED,   // The word that was at `base + offset` when the run began.
};

struct value {
    enum value_kind kind;
    // A register, or from ARCH_REG_COUNT on, a stack pointer that took an unforeseeable value.
    unsigned base;
    int64_t offset;
};

enum {
    MACHINE_REGISTERS = ARCH_REG_PC,
    MACHINE_STORES = 20,
};

struct machine {
    struct value reg[MACHINE_REGISTERS];
    struct store {
        struct value address, value;
    } store[MACHINE_STORES];
    unsigned store_count, next_base;
};

static inline bool value_equals(struct value one, struct value other)
{
    return one.kind != VALUE_UNKNOWN && one.kind == other.kind && one.base == other.base &&
           one.offset == other.offset;
}

static inline struct value value_at_start(unsigned number)
{
    return (struct value){VALUE_SUM, number, 0};
}

struct value value_plus(struct value value, int64_t offset);

void machine_start(struct machine *machine);

/** Does nothing if `number` is negative. */
void machine_set(struct machine *machine, int number, struct value value);

/** Forgets the registers that a call need not preserve. */
void machine_call(struct machine *machine);

/** Returns `store_count` if nothing was stored there. */
unsigned machine_find_store(const struct machine *machine, struct value address);

struct value machine_load(const struct machine *machine, struct value address);

/** When there is no more room, the early stores stay: those are the prologue's. */
void machine_store(struct machine *machine, struct value address, struct value value);

/** Whether it is at or below where the stack pointer began. */
bool value_is_on_stack(struct value value);

/** Says that the caller's register `target` is `value`. Fails if no rule can express that. */
bool rule_add_value(struct frame_rule *rule, int target, struct value value);

/** The same for a preserved register, which may be untouched or lost. */
void rule_add_preserved(struct frame_rule *rule, int number, struct value value);
