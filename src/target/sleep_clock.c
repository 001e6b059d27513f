#include "target/sleep_clock.h"

#include "base/clock.h"
#include "target/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>

#define GOOD_COMPARISON (200 * MICROSECOND)

enum {
    COMPARISONS = 4,
    WORST_DRIFT = 2000 // NTP slews our clock, and not the scheduler's, by up to one part in this.
};

struct sleep_clock {
    struct cpu_clock cpu[CPU_SETSIZE];
};

struct sleep_clock *sleep_clock_create(void)
{
    return g_new0(struct sleep_clock, 1);
}

void sleep_clock_destroy(struct sleep_clock *clock)
{
    g_free(clock);
}

static int64_t own_last_run(void)
{
    g_autofree char *text = procfs_read(AT_FDCWD, "/proc/thread-self/sched", NULL);
    struct task_sched sched;
    return text && procfs_parse_sched(text, &sched) ? sched.last_ran : 0;
}

struct cpu_clock sleep_clock_compare_here(void)
{
    struct cpu_clock best = {0};
    for (int attempt = 0; attempt < COMPARISONS; attempt++) {
        int64_t began = clock_now();
        clock_read(CLOCK_THREAD_CPUTIME_ID); // The scheduler renews its note for this.
        int64_t theirs = own_last_run(), now = clock_now();
        if (theirs && (!best.compared_at || now - theirs < best.behind))
            best = (struct cpu_clock){now, now - theirs};
        if (now - began < GOOD_COMPARISON)
            break;
    }
    return best;
}

static struct cpu_clock compare(size_t cpu)
{
    cpu_set_t usual, one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_getaffinity(0, sizeof usual, &usual) != 0 ||
        sched_setaffinity(0, sizeof one, &one) != 0)
        return (struct cpu_clock){0};
    struct cpu_clock found = sleep_clock_compare_here();
    sched_setaffinity(0, sizeof usual, &usual);
    return found;
}

int64_t sleep_count(struct process *process, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("task/%d/status", tid);
    g_autofree char *status = procfs_read(process_directory(process), path, NULL);
    return status ? procfs_number(status, "voluntary_ctxt_switches", 10, -1) : -1;
}

struct sleep_reading sleep_clock_read(struct sleep_clock *clock, struct process *process, pid_t tid)
{
    // The count comes first: while it stays, the rest is of one sleep.
    struct sleep_reading reading = {.sleeps = sleep_count(process, tid)};
    struct thread_probe probe = thread_probe_make(process, tid, (struct thread_features){0});
    struct task_stat before, after;
    struct task_sched sched;
    bool was_read = thread_read_stat(&probe, &before) && thread_read_sched(&probe, &sched) &&
                    thread_read_stat(&probe, &after);
    thread_probe_close(&probe, false);
    if (!was_read || !sched.last_ran || before.processor >= CPU_SETSIZE ||
        before.processor != after.processor)
        return reading;
    int64_t ran = sched.last_ran;
    int cpu = before.processor;
    struct cpu_clock *theirs = &clock->cpu[cpu];
    if (!theirs->compared_at || ran + theirs->behind > theirs->compared_at)
        *theirs = compare((size_t)cpu);
    if (theirs->compared_at) {
        int64_t age = MAX(theirs->compared_at - (ran + theirs->behind), 0);
        reading.since = theirs->compared_at - (age - age / WORST_DRIFT);
    }
    return reading;
}
