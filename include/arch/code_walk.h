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

/** The code on either side of what may be a return address. What cannot be read is zeros. */
struct return_site {
    uint64_t pc;
    uint8_t before[16], after[16];
};

/** Whether a call precedes the site. `target` is 0 unless the instruction holds it. */
bool arch_follows_call(const struct return_site *site, uint64_t *target);

/** Whether code returns here though no call precedes: HotSpot's interpreter pushes such sites. */
bool arch_is_interpreter_return(const struct return_site *site);

/** Whether the site follows the first call of a thread that `clone` has just made. */
bool arch_is_thread_start(const struct return_site *site);

/** The rule of a frame that keeps a frame pointer. */
struct frame_rule arch_frame_pointer_rule(void);

/** Where HotSpot's interpreter keeps its caller's stack pointer, from the frame pointer. */
enum {
    ARCH_INTERPRETER_SENDER_SP = -8
};
