#pragma once

#include "arch/regs.h"

#include <stddef.h>

struct stack_segment {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
};

// A signal handler on its own stack needs the interrupted stack too.
enum {
    STACK_SEGMENTS = 2
};

/** What a thread's stack was at one moment. The first segment includes the red zone. */
struct stack_copy {
    int64_t time; // On the monotonic clock.
    struct regs regs;
    struct stack_segment segment[STACK_SEGMENTS]; // An unused one has size 0.
    bool pc_is_return_address; // The pc follows a call, not an interrupt or a system call.
};
