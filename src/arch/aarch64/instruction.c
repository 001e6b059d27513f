#include "instruction.h"

static struct a64_branch direct(enum a64_flow flow, uint32_t word, uint64_t address, unsigned width)
{
    int64_t distance = a64_signed_field(word, width == 26 ? 0 : 5, width) * A64_SIZE;
    return (struct a64_branch){flow, address + (uint64_t)distance, width};
}

/** `br`, `blr` and `ret`, and their forms that authenticate. */
static struct a64_branch indirect(uint32_t word)
{
    static const enum a64_flow flow[] = {A64_JUMP_TO_REGISTER, A64_CALL_REGISTER, A64_RETURN,
                                         A64_TRAP};
    unsigned reg = a64_field(word, 5, 5); // `retaa` and `retab` name none.
    return (struct a64_branch){flow[a64_field(word, 21, 2)], .reg = reg == 31 ? 30 : reg};
}

struct a64_branch a64_branch(uint32_t word, uint64_t address)
{
    if ((word & 0x7c000000) == 0x14000000)
        return direct(word >> 31 ? A64_CALL : A64_JUMP, word, address, 26);
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) // b.cond; cbz, cbnz
        return direct(A64_JUMP_IF, word, address, 19);
    if ((word & 0x7e000000) == 0x36000000) // tbz, tbnz
        return direct(A64_JUMP_IF, word, address, 14);
    if ((word & 0xfe9f0000) == 0xd61f0000)
        return indirect(word);
    bool traps = word >> 16 == 0 || (word >> 24 == 0xd4 && (word & 0xffe0001f) != A64_SVC);
    return (struct a64_branch){traps ? A64_TRAP : A64_NEXT};
}
