#pragma once

#include "arch/frame_rule.h"

/*
 * Rules for code that has no unwind table, from its instructions. A walk assumes that each call
 * returns and keeps the calling convention, so check where its rule leads before believing it.
 */

/** Holds the instruction decoder. Use it from one thread at a time. */
struct code_walker;

struct code_reader {
    /** Returns the bytes of code that it read at `address`. */
    size_t (*read)(void *context, uint64_t address, uint8_t *buffer, size_t size);
    void *context;
};

struct code_walker *code_walker_create(void);

/** Accepts NULL. */
void code_walker_destroy(struct code_walker *walker);

/** Follows the code from `pc` until it returns. It needs no symbol, and fails in an endless loop.
 */
MUST_CHECK bool code_walk_to_return(struct code_walker *walker, struct code_reader reader,
                                    uint64_t pc, bool after_call, struct frame_rule *rule);

/**
 * Follows the code from the `start` of a function until it reaches `pc`. The rule counts from the
 * frame pointer if `may_use_fp` and the function has set one, and else from the stack pointer.
 */
MUST_CHECK bool code_walk_from_start(struct code_walker *walker, struct code_reader reader,
                                     uint64_t start, uint64_t pc, bool may_use_fp,
                                     struct frame_rule *rule);

/**
 * For a leaf whose return address is in a link register that we cannot see: succeeds if just one
 * call in the function at `caller` leads to `pc`. The rule returns to that call.
 */
MUST_CHECK bool code_walk_from_caller(struct code_walker *walker, struct code_reader reader,
                                      uint64_t caller, uint64_t pc, struct frame_rule *rule);
