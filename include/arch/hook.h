#pragma once

#include "arch/thread_context.h"
#include "base/error.h"

/*
 * A hook replaces a function's first bytes with a jump to a slot of HOOK_SLOT_SIZE bytes nearby:
 *
 *     fast path     as `hook_request.path` says; it falls through or goes to the slow path
 *     trampoline    the displaced instructions, and a jump back into the function
 *     slow path     jumps to `agent_entry`, as heap/agent/CPU.c expects
 *     descriptor    the last HOOK_DESCRIPTOR_SIZE bytes, which the caller fills in
 *
 * The same request always gives the same bytes.
 */

enum {
    HOOK_SLOT_SIZE = 256,
    HOOK_DESCRIPTOR_SIZE = 32,
    HOOK_MAX_PATCH = 8, // One request writes it.
    HOOK_MOVES = 8,
    HOOK_CODE_MARGIN = 32,
};

enum hook_path {
    HOOK_PATH_SLOW,
    // The table has 2^table_bits sites of 64 bytes, which begin with a uint64_t countdown. Picks
    // one by a hash of return address, stack pointer and the highest set bit of the first
    // argument. Subtracts that argument if the countdown is above it; else takes the slow path.
    HOOK_PATH_COUNTDOWN,
    // The table has 2^table_bits bytes. Takes the slow path unless the one at
    // (first argument >> filter_shift) is zero.
    HOOK_PATH_FILTER,
};

/** A function, as it is in the target's memory. */
struct hook_function {
    uint64_t address;
    size_t size;
    const uint8_t *code; // `size` + HOOK_CODE_MARGIN bytes.
};

struct hook_request {
    struct hook_function function;
    uint64_t slot, agent_entry;
    enum hook_path path;
    uint64_t table;
    unsigned table_bits, filter_shift;
};

/** A thread whose pc is `from`, inside the jump, must go on at `to` instead. */
struct hook_move {
    uint64_t from, to;
};

struct hook_code {
    uint8_t slot[HOOK_SLOT_SIZE];
    uint8_t patch[HOOK_MAX_PATCH]; // The jump.
    size_t patch_size;
    uint64_t trampoline; // Called, it does what the function did.
    bool slot_is_entry;  // Calling the slot is the same as calling the hooked function.
    struct hook_move move[HOOK_MOVES];
    unsigned move_count;
};

/** How far from a function, and from the module that holds it, its slot may be. */
uint64_t arch_hook_reach(void);

/** Fails, with the reason as the end of a sentence, unless the hook is provably safe. */
MUST_CHECK bool arch_build_hook(const struct hook_request *request, struct hook_code *code,
                                struct error *err);

/** If the function does nothing but jump to another, returns the other's address; else 0. */
uint64_t arch_thunk_target(const struct hook_function *function);

/** Where a direct call or long jump at `address` would lead, if `code` may begin one; else 0. */
uint64_t arch_possible_call_target(const uint8_t code[HOOK_MAX_PATCH], uint64_t address);

/**
 * Whether `words[index]`, which is on a stack and could be a pc, is one that a signal frame or a
 * frame of `arch/call_stub.h` will restore.
 */
bool arch_is_saved_pc(const uint64_t *words, size_t count, size_t index);

void arch_set_pc(struct thread_context *context, uint64_t pc);
