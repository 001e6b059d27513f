#pragma once

#include "arch/regs.h"

/* Shared with the heap agent, so it uses no library. */

enum {
    THREAD_PAGE_SIZE = 4096,
    THREAD_NOTE_WORDS = (ARCH_TLS_ABOVE_THREAD ? 1024 : THREAD_PAGE_SIZE) / 8,
    THREAD_BLOCK_SLACK = ARCH_TLS_ABOVE_THREAD ? 1 << 20 : 16 << 10,
};

/** The address of the THREAD_NOTE_WORDS words of a thread's descriptor that may hold its note. */
static inline uint64_t thread_stack_note_area(uint64_t thread_pointer)
{
    return ARCH_TLS_ABOVE_THREAD ? thread_pointer - THREAD_NOTE_WORDS * sizeof(uint64_t)
                                 : thread_pointer & -(uint64_t)THREAD_PAGE_SIZE;
}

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

/** Returns the index of the note in those words, or -1. */
static inline int thread_stack_find_note(const uint64_t *page, uint64_t thread_pointer)
{
    for (int count = 0; count + 1 < THREAD_NOTE_WORDS; count++) {
        int index = ARCH_TLS_ABOVE_THREAD ? THREAD_NOTE_WORDS - 2 - count : count;
        if (thread_stack_is_note(page + index, thread_pointer))
            return index;
        // musl's descriptor begins with its own address. What lies before it may be unmapped.
        if (ARCH_TLS_ABOVE_THREAD &&
            page[index] == thread_stack_note_area(thread_pointer) + (uint64_t)index * sizeof *page)
            break;
    }
    return -1;
}
