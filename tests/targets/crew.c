/*
 * Threads with a job each, for the live commands. `busy` spends three quarters of its time in
 * `heavy` and the rest in `light`; `waiter` sleeps in `idle`; the first thread leaks in `leak` and
 * frees what it gets in `churn`. SIGUSR1 moves `busy` to `later`. argv[1] renames the process and
 * `busy`. With argv[2], the first thread only churns, without a rest.
 */
#include "target.h"

static volatile sig_atomic_t is_later;
static void *volatile block;

#define WORK(name, rounds)                                                                         \
    FRAME static void name(void)                                                                   \
    {                                                                                              \
        BURN(rounds);                                                                              \
    }

WORK(heavy, 300000)
WORK(light, 100000)
WORK(later, 100000)

FRAME static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    while (!is_later) {
        heavy();
        light();
    }
    for (;;)
        later();
    return NULL;
}

FRAME static void *idle(void *name)
{
    prctl(PR_SET_NAME, name);
    for (;;)
        pause();
    return NULL;
}

FRAME static void leak(void)
{
    block = malloc(4096);
}

FRAME static void churn(size_t size)
{
    block = malloc(size);
    free(block);
}

static void move_on(int number)
{
    is_later = number;
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, move_on);
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    start_thread(work, argc > 1 ? argv[1] : "busy");
    start_thread(idle, "waiter");
    ready();
    while (argc > 2)
        churn(16);
    for (;;) {
        if (!is_later)
            leak();
        churn(16384);
        usleep(10000);
    }
}
