/*
 * Repeats, as fast as it can, a call that a stop can disturb.
 * On SIGTERM it prints how many calls it made and how many were disturbed.
 */
#include "target.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>

static int ends[2], listener;
static struct sockaddr_in address;
static atomic_long calls, disturbed;

static void count(bool was_disturbed)
{
    calls++;
    disturbed += was_disturbed;
}

static void *trickle(void *unused)
{
    while (send(ends[1], "", 1, 0) == 1)
        usleep(200);
    return unused;
}

static void listen_on_loopback(int backlog)
{
    address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, &address, sizeof address) == 0 && listen(listener, backlog) == 0);
    REQUIRE(getsockname(listener, &address, &(socklen_t){sizeof address}) == 0);
}

static void connect_ends(void)
{
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(ends[1], &address, sizeof address) == 0 &&
            (ends[0] = accept(listener, NULL, NULL)) >= 0);
}

static void *wait_for_nothing(void *unused)
{
    for (int epoll_fd = epoll_create1(0);;)
        disturbed += epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, -1) < 0;
    return unused;
}

static void *send_ignored_signals(void *unused)
{
    for (; kill(getpid(), SIGWINCH) == 0; calls++)
        usleep(200);
    return unused;
}

/** Runs on the first thread, to which the kernel addresses a signal for the process. */
static void ignored_signal(void)
{
    start_thread(wait_for_nothing, NULL);
    start_thread(send_ignored_signals, NULL);
    BURN(UINT64_MAX);
}

static void socket_timeout(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 10000},
                       sizeof(struct timeval)) == 0);
    for (int64_t began = now(); recv(ends[0], &(char){0}, 1, 0) < 0; began = now())
        count(now() - began > 23000000);
}

static void many_messages(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    start_thread(trickle, NULL);
    for (struct mmsghdr messages[2] = {0};;)
        count(recvmmsg(ends[0], messages, 2, 0, NULL) != 2);
}

static void low_water(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int)) == 0);
    start_thread(trickle, NULL);
    for (char bytes[2];;)
        count(read(ends[0], bytes, 2) != 2);
}

static void peek(void)
{
    listen_on_loopback(1);
    connect_ends();
    start_thread(trickle, NULL);
    for (char bytes[2];; recv(ends[0], bytes, 2, MSG_WAITALL))
        count(recv(ends[0], bytes, 2, MSG_PEEK | MSG_WAITALL) != 2);
}

/** Makes `wanted` again and again. It is disturbed if it is not complete, with `result`, on return.
 */
static void use_ring(struct io_uring_sqe wanted, int result, unsigned flags, const void *extra,
                     size_t extra_size)
{
    struct io_uring_params ring = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
    char *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    REQUIRE(shared != MAP_FAILED && request != MAP_FAILED);
    atomic_uint *submitted = (void *)(shared + ring.sq_off.tail);
    atomic_uint *consumed = (void *)(shared + ring.cq_off.head),
                *completed = (void *)(shared + ring.cq_off.tail);
    const struct io_uring_cqe *completions = (void *)(shared + ring.cq_off.cqes);
    for (;; ++*consumed) {
        *request = wanted;
        ++*submitted;
        syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS | flags, extra, extra_size);
        count(*completed == *consumed || completions[*consumed % ring.cq_entries].res != result);
        while (*completed == *consumed)
            syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    }
}

static void submit_and_wait_with(unsigned flags, const void *extra, size_t extra_size)
{
    struct timespec delay = {.tv_nsec = 400000};
    use_ring(
        (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&delay, .len = 1},
        -ETIME, flags, extra, extra_size);
}

static void read_in_worker(void)
{
    static char bytes[1 << 20];
    use_ring((struct io_uring_sqe){.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = open("/dev/urandom", O_RDONLY),
                                   .addr = (uintptr_t)bytes,
                                   .len = sizeof bytes},
             sizeof bytes, 0, NULL, 0);
}

static void submit_and_wait(void)
{
    submit_and_wait_with(0, NULL, 0);
}

static void submit_and_wait_timed(void)
{
    struct io_uring_getevents_arg extra = {.ts = (uintptr_t) & (struct timespec){.tv_sec = 10}};
    submit_and_wait_with(IORING_ENTER_EXT_ARG, &extra, sizeof extra);
}

/** The listener's queue is full, so every attempt times out. */
static void timed_connect(void)
{
    listen_on_loopback(0);
    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 1000},
                   sizeof(struct timeval));
        count(connect(fd, &address, sizeof address) != 0 && errno != EINPROGRESS);
        close(fd);
    }
}

static sem_t closing, drained;
static atomic_bool is_draining;

static void *drain_soon(void *unused)
{
    static char bytes[1 << 16];
    for (; sem_wait(&closing) == 0; sem_post(&drained)) {
        usleep(4000);
        is_draining = true;
        while (read(ends[0], bytes, sizeof bytes) > 0) {
        }
    }
    return unused;
}

static void lingering_close(void)
{
    static char bytes[1 << 18];
    listen_on_loopback(1);
    start_thread(drain_soon, NULL);
    for (;; close(ends[0])) {
        connect_ends();
        setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 5}, sizeof(struct linger));
        REQUIRE(send(ends[1], bytes, sizeof bytes, MSG_DONTWAIT) > 0);
        is_draining = false;
        sem_post(&closing);
        close(ends[1]);
        count(!is_draining);
        sem_wait(&drained);
    }
}

static void short_waits(void)
{
    for (int epoll_fd = epoll_create1(0);;)
        count(epoll_pwait2(epoll_fd, &(struct epoll_event){0}, 1,
                           &(struct timespec){.tv_nsec = 20000}, NULL) < 0);
}

static void allocate_in_memory(void)
{
    for (int fd; (fd = memfd_create("", 0)) >= 0; close(fd))
        count(fallocate(fd, 0, 0, 1 << 20) != 0);
}

static void drain_terminal(void)
{
    for (int terminal = posix_openpt(O_RDWR | O_NOCTTY);;)
        count(tcdrain(terminal) != 0);
}

static void send_breaks(void)
{
    for (int terminal = posix_openpt(O_RDWR | O_NOCTTY);;)
        count(tcsendbreak(terminal, 0) != 0);
}

static void *report(void *unused)
{
    await_sigterm();
    printf("%ld %ld\n", (long)calls, (long)disturbed);
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*repeat)(void);
    } ways[] = {{"ignored-signal", ignored_signal},
                {"socket-timeout", socket_timeout},
                {"recvmmsg", many_messages},
                {"low-water", low_water},
                {"peek", peek},
                {"io_uring", submit_and_wait},
                {"io_uring-timed", submit_and_wait_timed},
                {"io_uring-worker", read_in_worker},
                {"connect", timed_connect},
                {"linger", lingering_close},
                {"fallocate", allocate_in_memory},
                {"tcdrain", drain_terminal},
                {"tcsendbreak", send_breaks},
                {"epoll", short_waits}};
    block_sigterm();
    start_thread(report, NULL);
    ready();
    for (size_t index = 0; argc == 2 && index < sizeof ways / sizeof *ways; index++) {
        if (strcmp(argv[1], ways[index].name) == 0)
            ways[index].repeat();
    }
    return 2;
}
