/*
 * A real signal's handler must end a call, with EINTR or a short count, however the call was
 * stopped before. Each thread blocks in one that nothing else would end. Fails if a call went on
 * after its handler, ended without one, or moved bytes that it did not report.
 */
#include "../targets/target.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

static int epoll_fd, pipe_fd[2];
static __thread volatile sig_atomic_t handled;
static sigset_t all_allowed;
static bool is_idle; // With the argument `idle`, the threads only wait, to be unwound.

static void handle(int number)
{
    (void)number;
    handled++;
}

static void wait_plainly(void)
{
    REQUIRE(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, -1) == -1 && errno == EINTR);
}

static void wait_with_mask(void)
{
    sigset_t blocked;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    REQUIRE(epoll_pwait(epoll_fd, &(struct epoll_event){0}, 1, -1, &all_allowed) == -1 &&
            errno == EINTR);
}

static void write_too_much(void)
{
    static char bytes[1 << 20];
    int queued;
    ssize_t written = write(pipe_fd[1], bytes, sizeof bytes);
    REQUIRE(ioctl(pipe_fd[0], FIONREAD, &queued) == 0 && written == queued);
    REQUIRE(read(pipe_fd[0], bytes, sizeof bytes) == queued);
}

static struct waiter {
    void (*call)(void);
    pthread_t thread;
    _Atomic int tid, rounds;
} waiters[] = {{.call = wait_plainly}, {.call = wait_with_mask}, {.call = write_too_much}};

/** As any work would. An untouched signal frame makes the sampler take its stop for that signal. */
FRAME static void use_stack(void)
{
    volatile char bytes[1024];
    for (size_t index = 0; index < sizeof bytes; index++)
        bytes[index] = 0;
}

static void *keep_calling(void *argument)
{
    struct waiter *waiter = argument;
    for (waiter->tid = gettid();; waiter->rounds++) {
        BURN(20000);
        use_stack();
        waiter->call();
        REQUIRE(is_idle || handled == waiter->rounds + 1);
    }
    return NULL;
}

static bool is_asleep(int tid)
{
    char path[64], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    int fd = open(path, O_RDONLY);
    bool asleep = read(fd, text, sizeof text - 1) > 0 && strstr(text, ") S ");
    close(fd);
    return asleep;
}

static void interrupt(struct waiter *waiter)
{
    int rounds = waiter->rounds;
    while (!is_asleep(waiter->tid))
        usleep(100);
    pthread_kill(waiter->thread, SIGUSR1);
    for (int64_t began = now(); waiter->rounds == rounds; usleep(100))
        REQUIRE(now() - began < INT64_C(10000000000));
}

int main(int argc, char **argv)
{
    is_idle = argc > 1 && strcmp(argv[1], "idle") == 0;
    sigset_t ending = block_sigterm();
    all_allowed = ending;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    REQUIRE((epoll_fd = epoll_create1(0)) >= 0 && pipe(pipe_fd) == 0);
    const size_t count = sizeof waiters / sizeof *waiters;
    for (size_t index = 0; index < count; index++)
        waiters[index].thread = start_thread(keep_calling, &waiters[index]);
    ready();
    if (is_idle)
        pause();
    size_t round = 0;
    for (; sigpending(&ending) == 0 && !sigismember(&ending, SIGTERM); round++)
        interrupt(&waiters[round % count]);
    printf("%zu\n", round);
    return 0;
}
