/*
 * Spins argv[1] frames deep, and times its own pauses: gaps in the clock across a voluntary
 * context switch. With a second argument, it takes off the time for which it queued for a CPU
 * behind other work. On SIGTERM it prints their number, median and total, and the time
 * that they span.
 */
#include "target.h"

#include <sys/resource.h>

enum {
    MOST_PAUSES = 1 << 20,
    SHORTEST_GAP = 1500,
    LONG_GAP = 20000,
    LONG_QUEUE = 100000
};

static int64_t pauses[MOST_PAUSES], first_began, last_ended;
static size_t count;
static bool minds_queue;
static volatile sig_atomic_t finishing;

static void on_sigterm(int number)
{
    finishing = number;
}

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static int64_t time_queued(void)
{
    long long queued = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    REQUIRE(file && fscanf(file, "%*d %lld", &queued) == 1);
    fclose(file);
    return queued;
}

FRAME static void watch_clock(void)
{
    ready();
    long switches = voluntary_switches();
    int64_t queued = minds_queue ? time_queued() : 0;
    for (int64_t before = now(), after; !finishing && count < MOST_PAUSES; before = after) {
        after = now();
        long latest = after - before > SHORTEST_GAP ? voluntary_switches() : switches;
        int64_t queued_before = queued;
        if (minds_queue && after - before > LONG_GAP)
            queued = time_queued();
        if (latest != switches) {
            first_began = count ? first_began : before;
            last_ended = after;
            int64_t in_queue = queued - queued_before;
            pauses[count++] = after - before - (in_queue > LONG_QUEUE ? in_queue : 0);
        }
        if (minds_queue && after - before > LONG_GAP)
            after = now();
        switches = latest;
    }
}

FRAME static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        watch_clock();
    NO_TAIL_CALL();
}

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    minds_queue = argc > 2;
    signal(SIGTERM, on_sigterm);
    descend(atoi(argv[1]));
    qsort(pauses, count, sizeof *pauses, compare);
    int64_t total = 0;
    for (size_t index = 0; index < count; index++)
        total += pauses[index];
    printf("{\"count\": %zu, \"median_ns\": %ld, \"total_ns\": %ld, \"span_ns\": %ld}\n", count,
           pauses[count / 2], total, last_ended - first_began);
    return 0;
}
