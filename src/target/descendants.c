#include "target/descendants.h"

#include "base/clock.h"
#include "target/thread.h"

#include <stdlib.h>

#define OBSERVATION (50 * MILLISECOND)

int64_t descendants_reaped_cpu(struct process *process)
{
    struct task_stat stat;
    return process_read_stat(process, &stat) ? stat.children_cpu_time : 0;
}

void descendants_append_children(struct process *process, GArray *pids)
{
    g_autoptr(GArray) tids = process_list_threads(process);
    for (unsigned index = 0; index < tids->len; index++) {
        struct thread_probe probe = thread_probe_make(process, g_array_index(tids, pid_t, index),
                                                      (struct thread_features){0});
        thread_read_children(&probe, pids);
        thread_probe_close(&probe, false);
    }
}

static int64_t total_cpu(const GArray *pids)
{
    int64_t total = 0;
    for (unsigned index = 0; index < pids->len; index++) {
        clockid_t clock;
        if (clock_getcpuclockid(g_array_index(pids, pid_t, index), &clock) == 0)
            total += clock_read(clock);
    }
    return total;
}

bool descendants_are_busy(struct process *process, int64_t reaped_cpu_before)
{
    if (descendants_reaped_cpu(process) > reaped_cpu_before)
        return true;
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    descendants_append_children(process, pids);
    for (unsigned index = 0; index < pids->len; index++) {
        SCOPED(process_guard) struct process *child =
            process_open(g_array_index(pids, pid_t, index), NULL);
        if (child)
            descendants_append_children(child, pids);
    }
    if (pids->len == 0)
        return false;
    int64_t before = total_cpu(pids);
    g_usleep(OBSERVATION / MICROSECOND);
    // It falls when one of them ends.
    return llabs(total_cpu(pids) - before) > OBSERVATION / 100;
}
