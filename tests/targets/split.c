/*
 * Divides argv[2] seconds of CPU time between `alpha` and `beta` in the way that argv[1] names.
 * It prints what the kernel says each really took, and the whole process, in seconds.
 */
#include "target.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define MICROSECONDS INT64_C(1000)

static _Atomic int64_t alpha_time, beta_time;
static int64_t budget;
static int64_t burst_time; // By the clock.
static int64_t clock_cost; // Two readings take this much more than the time between them.
static int zero_fd = -1;
static size_t populated_size; // For calls that take milliseconds, and ignore signals.

static inline __attribute__((always_inline)) void work_until(int64_t end, bool in_kernel,
                                                             _Atomic int64_t *account)
{
    static char buffer[1 << 16];
    int64_t began = time_on(CLOCK_THREAD_CPUTIME_ID);
    while (now() < end) {
        if (in_kernel && populated_size)
            munmap(mmap(NULL, populated_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
                   populated_size);
        else if (in_kernel)
            REQUIRE(read(zero_fd, buffer, sizeof buffer) == sizeof buffer);
        else
            BURN(500);
    }
    *account += time_on(CLOCK_THREAD_CPUTIME_ID) - began + clock_cost;
}

FRAME static void alpha(int64_t end)
{
    work_until(end, zero_fd >= 0, &alpha_time);
}
FRAME static void beta(int64_t end)
{
    work_until(end, false, &beta_time);
}
static bool has_budget(void)
{
    return alpha_time + beta_time < budget;
}

static void *steady(void *unused)
{
    while (has_budget()) {
        alpha(now() + 7000 * MICROSECONDS);
        beta(now() + 3000 * MICROSECONDS);
    }
    return unused;
}

/** Its period is that of a sampler at 1000 Hz. */
static void lockstep(void)
{
    while (has_budget()) {
        int64_t start = now() / (1000 * MICROSECONDS) * (1000 * MICROSECONDS);
        alpha(start + 250 * MICROSECONDS);
        beta(start + 1000 * MICROSECONDS);
    }
}

static void bursts(void)
{
    for (int epoll_fd = epoll_create1(0); has_budget();) {
        int64_t began = now();
        alpha(began + 100 * MICROSECONDS);
        beta(now() + 200 * MICROSECONDS);
        burst_time += now() - began;
        REQUIRE(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, 1) == 0);
    }
}

static void brief_calls(void)
{
    for (long round = 0; round % 10000 || time_on(CLOCK_THREAD_CPUTIME_ID) < budget; round++) {
        BURN(1000);
        getppid();
    }
}

static void *only_alpha(void *unused)
{
    while (has_budget())
        alpha(now() + 1000 * MICROSECONDS);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[256];
    long count = 4 * sysconf(_SC_NPROCESSORS_ONLN);
    count = count < 256 ? count : 256;
    for (long index = 0; index < count; index++)
        threads[index] = start_thread(index % 4 ? steady : only_alpha, NULL);
    for (long index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
}

static void *serve_rarely(void *number)
{
    for (unsigned seed = (unsigned)(uintptr_t)number; has_budget();) {
        usleep((unsigned)rand_r(&seed) % 600000);
        alpha(now() + 100 * MICROSECONDS);
        beta(now() + 200 * MICROSECONDS);
    }
    return NULL;
}

/** A server's pool: each thread is too seldom awake to be sampled more than a few times. */
static void pool(void)
{
    enum {
        COUNT = 200
    };
    pthread_t threads[COUNT];
    for (uintptr_t index = 0; index < COUNT; index++)
        threads[index] = start_thread(serve_rarely, (void *)index);
    for (unsigned index = 0; index < COUNT; index++)
        pthread_join(threads[index], NULL);
}

enum {
    RUNNERS = 64
};
static int baton[RUNNERS];

static void *run_legs(void *own)
{
    int epoll_fd = epoll_create1(0);
    long number = (int *)own - baton;
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    REQUIRE(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, baton[number], &event) == 0);
    while (has_budget()) {
        REQUIRE(epoll_wait(epoll_fd, &event, 1, -1) == 1);
        alpha(now() + 25 * MICROSECONDS);
        beta(now() + 25 * MICROSECONDS);
        eventfd_write(baton[number ^ 1], 1);
    }
    return NULL;
}

/** A saturated server: pairs of threads wake each other, and all queue for a CPU. */
static void relay(void)
{
    for (unsigned index = 0; index < RUNNERS; index++)
        baton[index] = eventfd(index % 2, 0);
    for (unsigned index = 0; index < RUNNERS; index++)
        start_thread(run_legs, &baton[index]);
    while (has_budget())
        usleep(10000);
}

static void *brief_alpha(void *unused)
{
    alpha(now() + 3000 * MICROSECONDS);
    return unused;
}

static void brief_threads(void)
{
    while (has_budget()) {
        pthread_join(start_thread(brief_alpha, NULL), NULL);
        beta(now() + 2000 * MICROSECONDS);
    }
}

FRAME static void descend(int depth, int64_t end)
{
    if (depth > 0)
        descend(depth - 1, end);
    else
        alpha(end);
    NO_TAIL_CALL();
}

/** Its `alpha` is so deep that it must be sampled less often. */
static void deep_and_shallow(void)
{
    while (has_budget()) {
        descend(30000, now() + 500000 * MICROSECONDS);
        beta(now() + 500000 * MICROSECONDS);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    budget = (int64_t)(atof(argv[2]) * 1e9);
    if (strcmp(argv[1], "long-calls") == 0 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0)
        populated_size = 16 << 20;
    if (strcmp(argv[1], "syscalls") == 0 || populated_size)
        zero_fd = open("/dev/zero", O_RDONLY);
    int64_t began = time_on(CLOCK_THREAD_CPUTIME_ID);
    for (int reading = 1; reading <= 1000; reading++)
        clock_cost = (time_on(CLOCK_THREAD_CPUTIME_ID) - began) / reading;
    ready();
    if (strcmp(argv[1], "lockstep") == 0)
        lockstep();
    else if (strcmp(argv[1], "bursts") == 0)
        bursts();
    else if (strcmp(argv[1], "brief-calls") == 0)
        brief_calls();
    else if (strcmp(argv[1], "deep") == 0)
        deep_and_shallow();
    else if (strcmp(argv[1], "crowd") == 0)
        crowd();
    else if (strcmp(argv[1], "relay") == 0)
        relay();
    else if (strcmp(argv[1], "pool") == 0)
        pool();
    else if (strcmp(argv[1], "brief-threads") == 0)
        brief_threads();
    else
        steady(NULL);
    printf("bursts %f\n", burst_time / 1e9);
    printf("%f %f %f\n", alpha_time / 1e9, beta_time / 1e9,
           time_on(CLOCK_PROCESS_CPUTIME_ID) / 1e9);
    return 0;
}
