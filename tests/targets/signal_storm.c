/* Numbered signals rain on a busy thread. Fails if one is lost or doubled, or another arrives. */
#include "target.h"

#include <stdatomic.h>

enum {
    MOST_IN_FLIGHT = 64
};

static atomic_int sent, received;
static atomic_bool finishing;
static pthread_t receiver;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number != SIGRTMIN || info->si_code != SI_QUEUE || info->si_value.sival_int != received) {
        dprintf(STDOUT_FILENO, "got signal %d with value %d, expecting value %d\n", number,
                info->si_value.sival_int, received);
        _exit(1);
    }
    received++;
}

static void *keep_busy(void *unused)
{
    BURN(UINT64_MAX);
    return unused;
}

static void *keep_sending(void *unused)
{
    while (!finishing) {
        if (sent - received < MOST_IN_FLIGHT &&
            pthread_sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = sent}) == 0)
            sent++;
        else
            usleep(50);
    }
    return unused;
}

int main(void)
{
    block_sigterm();
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
                  NULL);
    receiver = start_thread(keep_busy, NULL);
    pthread_t sender = start_thread(keep_sending, NULL);
    ready();

    await_sigterm();
    finishing = true;
    pthread_join(sender, NULL);
    for (int64_t deadline = now() + 10000000000; received < sent && now() < deadline;)
        usleep(1000);
    printf("%d sent, %d received\n", sent, received);
    return sent != received || sent < 1000;
}
