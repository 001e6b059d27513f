#pragma once

#include "code/address_space.h"
#include "unwind/stack_copy.h"

/** Turns copied stacks into frames. It serves any number of processes, from one thread. */
struct unwinder;

/** Where a frame was executing. What it points to lives until the next `address_space_sync`. */
struct frame {
    enum code_kind kind;
    struct image *image;  // CODE_IMAGE only.
    const char *jit_name; // CODE_JIT only: the raw name that held then, or NULL if none is known.
    // In an image, the link-time address; else the address in the process. For a caller it is
    // inside the call instruction, so that it never names the next function or line.
    uint64_t address;
};

enum unwind_end {
    UNWIND_ROOT,            // The stack is whole.
    UNWIND_OUT_OF_STACK,    // It goes on beyond the bytes that were copied.
    UNWIND_OTHER_STACK,     // It goes on in another stack, where `stack_copy_follow_fp` leads.
    UNWIND_NEEDS_REGISTERS, // It needs a register that the copy lacks; a stop would give it.
    UNWIND_LOST,            // No caller could be found with confidence.
};

struct unwound {
    const struct frame *frame; // Leaf first. Lives until the unwinder's next use.
    size_t count;
    enum unwind_end end;
    uint64_t stack_top; // The end of the highest bytes that were read, on the root's stack.
};

struct unwinder *unwinder_create(void);

/** Accepts NULL. */
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_GUARD(unwinder, unwinder_destroy)

/** Never reads the live stack, which has moved on; it may read code through `space`. */
struct unwound unwinder_unwind(struct unwinder *unwinder, struct address_space *space,
                               const struct stack_copy *copy);
