#pragma once

#include <stdint.h>

/* Shared with the heap agent, so it uses no library. */

enum {
    THREAD_PAGE_SIZE = 4096,
    THREAD_PAGE_WORDS = THREAD_PAGE_SIZE / 8,
    THREAD_BLOCK_SLACK = 16 << 10,
};

/**
 * glibc and musl put a thread's descriptor at the top of the block that holds its stack, and note
 * the block's address and size in it, side by side. Returns whether `pair` is such a note.
 */
static inline _Bool thread_stack_is_note(const uint64_t *pair, uint64_t thread_pointer)
{
    uint64_t start = pair[0], size = pair[1];
    return (start | size) % THREAD_PAGE_SIZE == 0 && size < start && start < thread_pointer &&
           start + size - thread_pointer <= THREAD_BLOCK_SLACK;
}

/** Returns the index of the note in the page around the thread pointer, or -1. */
static inline int thread_stack_find_note(const uint64_t *page, uint64_t thread_pointer)
{
    for (int index = 0; index + 1 < THREAD_PAGE_WORDS; index++) {
        if (thread_stack_is_note(page + index, thread_pointer))
            return index;
    }
    return -1;
}
