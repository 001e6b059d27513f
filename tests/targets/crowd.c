/*
 * argv[1] threads that sleep on a futex, and a first thread that is busy. With a second argument
 * it is asleep too, and on SIGUSR1 wakes half of the sleepers, which move to `second_wait`.
 */
#include "target.h"

#include <semaphore.h>
#include <stdatomic.h>

static sem_t wake;
static atomic_int sleeping;

FRAME static void first_wait(void)
{
    sleeping++;
    REQUIRE(sem_wait(&wake) == 0);
}

FRAME static void second_wait(void)
{
    pause();
    NO_TAIL_CALL();
}

FRAME static void *sleeper(void *unused)
{
    prctl(PR_SET_NAME, "sleeper");
    first_wait();
    second_wait();
    return unused;
}

FRAME static void keep_busy(void)
{
    BURN(UINT64_MAX);
}

int main(int argc, char **argv)
{
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &user, NULL);
    sem_init(&wake, 0, 0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int index = 0; index < atoi(argv[1]); index++)
        REQUIRE(pthread_create(&(pthread_t){0}, &small, sleeper, NULL) == 0);
    while (sleeping < atoi(argv[1]))
        usleep(1000);
    ready();
    if (argc == 2)
        keep_busy();
    while (sigwaitinfo(&user, NULL) > 0) {
        for (int woken = 0; woken < sleeping / 2; woken++)
            sem_post(&wake);
    }
    return 1;
}
