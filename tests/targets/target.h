/* What the programs that tests profile have in common. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/** Keeps a function a frame of its own, under its own name. */
#define FRAME __attribute__((noipa))

/** After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno);      \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

/** Tells the test that it may attach, also under Yama. */
static inline void ready(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    puts("ready");
    fflush(stdout);
}

static inline int64_t time_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t now(void)
{
    return time_on(CLOCK_MONOTONIC);
}

/** Uses the CPU within the calling function, for about a nanosecond a round. */
#define BURN(rounds)                                                                               \
    for (uint64_t burnt_ = 0, state_ = 1, rounds_ = (rounds); burnt_ < rounds_; burnt_++) {        \
        state_ = state_ * 6364136223846793005u + 1;                                                \
        __asm__ volatile("" : "+r"(state_));                                                       \
    }

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

/** Call it before starting threads, so that only `await_sigterm` sees the signal. */
static inline sigset_t block_sigterm(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return set;
}

/** Waits until the test asks for the verdict. */
static inline void await_sigterm(void)
{
    sigset_t set = block_sigterm();
    int number;
    sigwait(&set, &number);
}
