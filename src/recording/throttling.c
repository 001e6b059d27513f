#include "recording/throttling.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/warning.h"

#include <inttypes.h>

void throttling_begin(struct throttling *throttling, struct process *process)
{
    throttling->group = cgroup_open(process_directory(process));
    if (!cgroup_read_throttling(throttling->group, &throttling->first))
        g_clear_pointer(&throttling->group, cgroup_close);
    throttling->last = throttling->first;
}

/** A container's group goes with its last process; the reading before then stands. */
static void update(struct throttling *throttling)
{
    struct cgroup_throttling now;
    if (throttling->group && cgroup_read_throttling(throttling->group, &now) &&
        now.periods >= throttling->last.periods)
        throttling->last = now;
}

void throttling_end(struct throttling *throttling)
{
    update(throttling);
    g_clear_pointer(&throttling->group, cgroup_close);
}

void throttling_summarize(struct throttling *throttling, struct summary *summary)
{
    update(throttling);
    const struct cgroup_throttling *first = &throttling->first, *last = &throttling->last;
    if (last->cpus <= 0)
        return;
    int64_t periods = last->periods - first->periods;
    int64_t throttled = last->throttled_periods - first->throttled_periods;
    int64_t time = last->throttled_time - first->throttled_time;
    summary_add_figure(summary, "quota_cpus", last->cpus);
    summary_add_figure(summary, "quota_periods", (double)periods);
    summary_add_figure(summary, "throttled_periods", (double)throttled);
    summary_add_figure(summary, "throttled_seconds", (double)time / SECOND);
    summary_add_line(
        summary, "CPU quota: %.3g CPUs, throttled in %" PRId64 " of %" PRId64 " periods, for %s",
        last->cpus, throttled, periods, quantity_time(time).text);
    if (throttled > 1 && 4 * throttled >= periods)
        warning_add("the target's CPU quota of %.3g CPUs throttled it in %" PRId64 " of %" PRId64
                    " periods; a CPU profile leaves that waiting out\n"
                    "`--mode wall --states` shows it as [runnable]; to end it, raise the limit "
                    "(`docker update --cpus`, or resources.limits.cpu)",
                    last->cpus, throttled, periods);
}
