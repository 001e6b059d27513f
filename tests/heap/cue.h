/* Heap targets act on a cue, so that the test can attach first. */
#pragma once

#include "../targets/target.h"

/** Call it before starting threads. */
static inline void block_cues(void)
{
    sigset_t set = block_sigterm();
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/** Waits for SIGUSR1 and returns true, or for SIGTERM and returns false. */
static inline bool await_cue(void)
{
    sigset_t set = block_sigterm();
    sigaddset(&set, SIGUSR1);
    int number;
    sigwait(&set, &number);
    return number == SIGUSR1;
}

static inline void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

/** Keeps the compiler from removing an allocation. */
static inline void *escape(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}
