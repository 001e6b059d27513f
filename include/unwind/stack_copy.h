#pragma once

#include "arch/regs.h"

#include <stddef.h>
#include <string.h>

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

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    for (const struct stack_segment *each = copy->segment; each < copy->segment + STACK_SEGMENTS;
         each++) {
        uint64_t offset = address - each->address;
        if (offset < each->size && each->size - offset >= sizeof *word) {
            memcpy(word, each->bytes + offset, sizeof *word);
            return true;
        }
    }
    return false;
}

/** Follows saved frame pointers from `fp` up to `limit`, or to the first that leaves the stack. */
static inline uint64_t stack_copy_follow_fp(const struct stack_copy *copy, uint64_t fp,
                                            uint64_t limit)
{
    const struct stack_segment *first = &copy->segment[0];
    for (uint64_t below = 0, next; fp > below && fp < limit && fp - first->address < first->size &&
                                   stack_copy_read(copy, fp, &next);
         fp = next)
        below = fp;
    return fp;
}
