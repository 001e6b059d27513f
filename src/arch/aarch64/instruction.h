#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What we need of A64. Capstone 4 predates pointer authentication, so we read the fields. */

#define A64_SVC 0xd4000001U
#define A64_BTI_C 0xd503245fU
#define A64_BTI_JC 0xd50324dfU
#define A64_PACIASP 0xd503233fU
#define A64_PACIBSP 0xd503237fU
#define A64_MOV_X8(number) (0xd2800008U | (number) << 5)

enum {
    A64_SIZE = 4,
    A64_IP0 = 16, // This and IP1 hold nothing at a call, a function's entry or a return.
    A64_IP1 = 17,
};

static inline uint32_t a64_field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

enum a64_flow {
    A64_NEXT,
    A64_JUMP,
    A64_JUMP_IF,
    A64_CALL,
    A64_JUMP_TO_REGISTER,
    A64_CALL_REGISTER,
    A64_RETURN,
    A64_TRAP,
};

struct a64_branch {
    enum a64_flow flow;
    uint64_t target; // 0 unless the instruction holds it.
    unsigned width;  // Of the field that does.
    unsigned reg;    // That holds the target otherwise.
};

/** Where the instruction `word`, which is at `address`, sends the pc. */
struct a64_branch a64_branch(uint32_t word, uint64_t address);
