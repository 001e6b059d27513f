/* A thread for each kind of timed wait. Fails if one saw EINTR, or ended early or much too late. */
#include "target.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    TIMEOUT_MS = 1,
    LATE_MS = 500
};
static const struct timespec TIMEOUT = {.tv_nsec = TIMEOUT_MS * 1000000};

static int epoll_fd, semaphore, pair[2], listener;
static atomic_bool finishing;

static long wait_epoll(void)
{
    return epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, TIMEOUT_MS);
}
static long wait_semaphore(void)
{
    return semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &TIMEOUT);
}
static long wait_sleep(void)
{
    return nanosleep(&TIMEOUT, NULL);
}
static long wait_poll(void)
{
    return poll(NULL, 0, TIMEOUT_MS);
}
static long wait_recv(void)
{
    return recv(pair[0], &(char){0}, 1, 0);
}
static long wait_read(void)
{
    return read(pair[1], &(char){0}, 1);
}
static long wait_accept(void)
{
    return accept(listener, NULL, NULL);
}

static long wait_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, NULL, &TIMEOUT);
}

static struct waiter {
    const char *name;
    long (*wait)(void);
    int64_t grain; // Sockets count their timeouts in scheduler ticks, so one may end a tick early.
    long waits, interrupted, early, late;
    pthread_t thread;
} waiters[] = {
    {.name = "epoll_wait", wait_epoll},
    {.name = "sigtimedwait", wait_signal},
    {.name = "semtimedop", wait_semaphore},
    {.name = "nanosleep", wait_sleep},
    {.name = "poll", wait_poll},
    {.name = "recv", wait_recv, 10000000},
    {.name = "read", wait_read, 10000000},
    {.name = "accept", wait_accept, 10000000},
};
enum {
    WAITERS = sizeof waiters / sizeof *waiters,
    SOCKET_TIMEOUT_US = 12000
};

static void *keep_waiting(void *argument)
{
    struct waiter *waiter = argument;
    int64_t timeout = waiter->grain ? SOCKET_TIMEOUT_US * 1000 : TIMEOUT.tv_nsec;
    for (; !finishing; waiter->waits++) {
        BURN(20000);
        int64_t began = now();
        bool interrupted = waiter->wait() < 0 && errno != EAGAIN;
        int64_t took = now() - began;
        waiter->interrupted += interrupted;
        waiter->early += took < timeout - waiter->grain;
        waiter->late += took > LATE_MS * INT64_C(1000000);
    }
    return NULL;
}

int main(void)
{
    block_sigterm();
    REQUIRE((epoll_fd = epoll_create1(0)) >= 0);
    REQUIRE((semaphore = semget(IPC_PRIVATE, 1, 0600)) >= 0);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0 &&
            listen(listener, 1) == 0);
    struct timeval timeout = {.tv_usec = SOCKET_TIMEOUT_US};
    for (int *fd = (int[]){pair[0], pair[1], listener, -1}; *fd >= 0; fd++)
        REQUIRE(setsockopt(*fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    for (int index = 0; index < WAITERS; index++)
        waiters[index].thread = start_thread(keep_waiting, &waiters[index]);
    ready();

    await_sigterm();
    finishing = true;
    bool harmed = false;
    for (struct waiter *waiter = waiters; waiter < waiters + WAITERS; waiter++) {
        pthread_join(waiter->thread, NULL);
        printf("%s: %ld waits, %ld interrupted, %ld early, %ld late\n", waiter->name, waiter->waits,
               waiter->interrupted, waiter->early, waiter->late);
        harmed |= waiter->waits < 10 || waiter->interrupted || waiter->early || waiter->late;
    }
    semctl(semaphore, 0, IPC_RMID);
    return harmed;
}
