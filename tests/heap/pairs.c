/*
 * `pairs THREADS CALLS LIVE`: on each cue, times a loop of nothing but `malloc` and `free`, and
 * prints the nanoseconds of CPU time that a pair takes. LIVE blocks are made first, and freed
 * after. `pairs idle`: beside 99 sleepers, one thread prints on each cue its longest stop in
 * microseconds.
 */
#include "cue.h"

#include <sys/resource.h>

enum {
    ROUNDS = 15
};

static long calls;

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

FRAME static void *time_pairs(void *result)
{
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        int64_t began = time_on(CLOCK_THREAD_CPUTIME_ID);
        for (long call = 0; call < calls; call++)
            free(escape(malloc(16 + call % 8 * 16)));
        times[round] = (double)(time_on(CLOCK_THREAD_CPUTIME_ID) - began) / calls;
    }
    qsort(times, ROUNDS, sizeof *times, by_value);
    *(double *)result = times[ROUNDS / 2];
    return NULL;
}

static double measure(int threads, long live)
{
    void **chain = NULL;
    for (long block = 0; block < live; block++) {
        void **link = malloc(32);
        *link = chain;
        chain = link;
    }
    pthread_t ids[64];
    double times[64], sum = 0;
    for (int thread = 0; thread < threads; thread++)
        ids[thread] = start_thread(time_pairs, &times[thread]);
    for (int thread = 0; thread < threads; thread++) {
        pthread_join(ids[thread], NULL);
        sum += times[thread];
    }
    for (void **next; chain; chain = next) {
        next = *chain;
        free(chain);
    }
    return sum / threads;
}

static _Atomic int64_t longest_stop;

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/** A gap in the clock is a stop only if the thread gave up its CPU, and was not merely preempted.
 */
static void *watch_for_stops(void *unused)
{
    long switches = voluntary_switches();
    for (int64_t before = now(), last = before;;) {
        long seen = voluntary_switches();
        int64_t time = now();
        if (seen != switches && time - before > longest_stop)
            longest_stop = time - before;
        switches = seen;
        before = last;
        last = time;
    }
    return unused;
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    block_cues();
    if (argc == 2) {
        for (int thread = 0; thread < 98; thread++)
            start_thread(sleep_for_ever, NULL);
        start_thread(watch_for_stops, NULL);
        for (ready(); await_cue(); fflush(stdout), longest_stop = 0)
            printf("%f\n", longest_stop / 1e3);
        return 0;
    }
    REQUIRE(argc == 4);
    calls = atol(argv[2]);
    for (ready(); await_cue(); fflush(stdout))
        printf("%f\n", measure(atoi(argv[1]), atol(argv[3])));
    return 0;
}
