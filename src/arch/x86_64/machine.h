#pragma once

#include "arch/frame_rule.h"

#include <capstone/capstone.h>

/* Runs instructions on symbols: what each register held when the run began. */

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
    MACHINE_REGISTERS = 16,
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

/** Does all that the instruction does to registers and stack, short of moving the pc. */
void machine_run(struct machine *machine, csh decoder, const cs_insn *instruction);

struct value machine_operand(const struct machine *machine, const cs_x86_op *operand);

struct value machine_load(const struct machine *machine, struct value address);
