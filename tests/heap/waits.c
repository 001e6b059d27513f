/*
 * `waits MILLISECONDS KIND...`: a thread for each kind of wait makes it over and over, with that
 * timeout. After each it prints `KIND MILLISECONDS OUTCOME DELAY`. The outcome is `expired`,
 * `interrupted` or `served`, and the delay is how many of the milliseconds it waited for a CPU.
 * SIGUSR1 has a handler. `waits kinds` lists the kinds.
 */
#include "cue.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static int milliseconds;
static struct timespec timeout;

/** Returns a negative errno, and checks that the call keeps its registers. */
static long inline_call(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef __x86_64__
    long result = number;
    register long r1 __asm__("rsi") = b, r2 __asm__("rdx") = c, r3 __asm__("r10") = d,
                     r4 __asm__("r8") = e, r5 __asm__("r9") = f, kept __asm__("rdi") = a;
    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(kept), "+r"(r1), "+r"(r2), "+r"(r3), "+r"(r4), "+r"(r5)
                     :
                     : "rcx", "r11", "memory");
    bool is_kept = kept == a;
#else
    register long r0 __asm__("x0") = a, r1 __asm__("x1") = b, r2 __asm__("x2") = c,
                     r3 __asm__("x3") = d, r4 __asm__("x4") = e, r5 __asm__("x5") = f,
                     kept __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(r0), "+r"(kept), "+r"(r1), "+r"(r2), "+r"(r3), "+r"(r4), "+r"(r5)
                     :
                     : "memory");
    long result = r0;
    bool is_kept = kept == number;
#endif
    REQUIRE(is_kept && r1 == b && r2 == c && r3 == d && r4 == e && r5 == f);
    return result;
}

static long with_errno(long result)
{
    return result < 0 ? -errno : result;
}

static int timed(int fd, int option)
{
    struct timeval time = {timeout.tv_sec, timeout.tv_nsec / 1000};
    REQUIRE(setsockopt(fd, SOL_SOCKET, option, &time, sizeof time) == 0);
    return fd;
}

static int open_epoll(void)
{
    return epoll_create1(0);
}

static int open_nothing(void)
{
    return 0;
}

/** A set outlives its process, so a child removes it. */
static int open_semaphore(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600), ends[2];
    REQUIRE(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) || semctl(set, 0, IPC_RMID));
    }
    return set;
}

static int open_ring(void)
{
    return (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

static int peer;

static int open_empty(void)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    peer = pair[1];
    return timed(pair[0], SO_RCVTIMEO);
}

static int open_full(void)
{
    int fd = open_empty();
    while (send(fd, (char[4096]){0}, 4096, MSG_DONTWAIT) > 0)
        continue;
    return timed(fd, SO_SNDTIMEO);
}

static int open_listener(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 0) == 0);
    return timed(fd, SO_RCVTIMEO);
}

static long in_connect(int listener)
{
    struct sockaddr_in address;
    REQUIRE(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    int fd = timed(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
    long result = with_errno(connect(fd, (struct sockaddr *)&address, sizeof address));
    if (result != 0)
        close(fd);
    return result;
}

static int open_busy_listener(void)
{
    int fd = open_listener();
    in_connect(fd);
    return fd;
}

static long in_epoll_wait(int fd)
{
    return with_errno(epoll_wait(fd, &(struct epoll_event){0}, 1, milliseconds));
}

static long in_inline_epoll_pwait(int fd)
{
    return inline_call(SYS_epoll_pwait, fd, (long)&(struct epoll_event){0}, 1, milliseconds, 0, 8);
}

static long in_epoll_pwait2(int fd)
{
    return inline_call(SYS_epoll_pwait2, fd, (long)&(struct epoll_event){0}, 1, (long)&timeout,
                       (long)&(uint64_t){0}, 8);
}

static long in_sigtimedwait(int unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    return with_errno(sigtimedwait(&none, NULL, &timeout));
}

static long in_semtimedop(int set)
{
    return with_errno(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &timeout));
}

static long in_io_getevents(int unused)
{
    (void)unused;
    static aio_context_t context;
    REQUIRE(context || syscall(SYS_io_setup, 1, &context) == 0);
    return with_errno(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, &timeout));
}

static long in_io_uring_enter(int fd)
{
    struct io_uring_getevents_arg argument = {.ts = (uintptr_t)&timeout};
    return inline_call(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                       (long)&argument, sizeof argument);
}

static long in_select(int unused)
{
    (void)unused;
    return with_errno(
        select(0, NULL, NULL, NULL, &(struct timeval){timeout.tv_sec, timeout.tv_nsec / 1000}));
}

static long in_recv(int fd)
{
    return inline_call(SYS_recvfrom, fd, (long)&(char){0}, 1, 0, 0, 0);
}

static long in_read(int fd)
{
    return with_errno(read(fd, &(char){0}, 1));
}

static long in_send(int fd)
{
    return with_errno(send(fd, "x", 1, 0));
}

static long in_accept(int fd)
{
    return with_errno(accept(fd, NULL, NULL));
}

static const struct kind {
    const char *name;
    int (*open)(void);
    long (*wait)(int);
    long expiry;
} kinds[] = {
    {"epoll_wait", open_epoll, in_epoll_wait, 0},
    {"epoll_pwait", open_epoll, in_inline_epoll_pwait, 0},
    {"epoll_pwait2", open_epoll, in_epoll_pwait2, 0},
    {"sigtimedwait", open_nothing, in_sigtimedwait, -EAGAIN},
    {"semtimedop", open_semaphore, in_semtimedop, -EAGAIN},
    {"io_getevents", open_nothing, in_io_getevents, 0},
    {"io_uring_enter", open_ring, in_io_uring_enter, -ETIME},
    {"select", open_nothing, in_select, 0},
    {"recv", open_empty, in_recv, -EAGAIN},
    {"read", open_empty, in_read, -EAGAIN},
    {"send", open_full, in_send, -EAGAIN},
    {"accept", open_listener, in_accept, -EAGAIN},
    {"connect", open_busy_listener, in_connect, -EINPROGRESS},
    {0},
};
static int fds[sizeof kinds / sizeof *kinds];

static int64_t time_without_cpu(void)
{
    long delay = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &delay) == 1);
    fclose(file);
    return delay;
}

static void *keep_waiting(void *data)
{
    for (const struct kind *kind = data;;) {
        int64_t delay = time_without_cpu(), began = now();
        long result = kind->wait(fds[kind - kinds]);
        int64_t length = now() - began;
        REQUIRE(result == kind->expiry || result == -EINTR || result == 1);
        printf("%s %ld %s %ld\n", kind->name, (long)(length / 1000000),
               result == 1        ? "served"
               : result == -EINTR ? "interrupted"
                                  : "expired",
               (long)((time_without_cpu() - delay) / 1000000));
        fflush(stdout);
    }
    return NULL;
}

/** Makes the last socket readable, from outside and with no signal. */
static void serve_on_cue(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (await_cue())
            REQUIRE(write(peer, "x", 1) == 1);
        _exit(0);
    }
}

static void on_signal(int number)
{
    if (number == SIGTERM)
        _exit(0);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        for (const struct kind *kind = kinds; kind->name; kind++) {
            // Containers often forbid io_uring.
            if (kind->open != open_ring || open_ring() >= 0)
                say(kind->name);
        }
        return 0;
    }
    milliseconds = atoi(argv[1]);
    timeout = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
    prctl(PR_SET_PDEATHSIG, SIGKILL); // Under `run`, the test ends only the sampler.
    // When the scheduler moves a sleeping thread, it forgets since when that has slept.
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    signal(SIGUSR1, on_signal);
    signal(SIGTERM, on_signal);
    const struct kind *kind = NULL;
    for (int index = 2; index < argc; index++) {
        if (kind)
            start_thread(keep_waiting, (void *)kind);
        for (kind = kinds; strcmp(kind->name, argv[index]) != 0; kind++)
            REQUIRE(kind[1].name);
        REQUIRE((fds[kind - kinds] = kind->open()) >= 0);
    }
    if (getenv("WITH_PEER")) {
        sigset_t usual;
        sigprocmask(SIG_BLOCK, NULL, &usual);
        block_cues();
        serve_on_cue();
        sigprocmask(SIG_SETMASK, &usual, NULL);
    }
    ready();
    keep_waiting((void *)kind);
}
