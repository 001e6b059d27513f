#include "capture/skid.h"

#include "base/clock.h"

#include <math.h>

static const double STANDARD_ERRORS = 2.5;

void skid_begin(struct skid *skid, const struct task_stat *stat)
{
    if (!skid->has_begun)
        *skid = (struct skid){true, stat->cpu_time, stat->kernel_time};
}

void skid_count(struct near_ticks *near, int64_t time, bool is_in_call, int64_t scheduler_tick)
{
    int64_t reach = scheduler_tick / 12;
    if ((time + reach) % scheduler_tick < 2 * reach) {
        near->samples++;
        near->in_calls += is_in_call;
    }
}

/** The time that samples have put in calls beyond the kernel's count; 0 if chance explains it. */
static double find_excess(const struct skid *skid, int64_t scheduler_tick)
{
    double share = CLAMP(skid->in_calls / skid->time, 0.1, 0.5);
    double ticks = skid->time / (double)scheduler_tick;
    double error = sqrt(share * (1 - share) * (1 / skid->samples + 1 / ticks)) * skid->time;
    // The kernel gives its counts in hundredths of a second.
    if (skid->in_calls - skid->in_kernel < STANDARD_ERRORS * error + 10 * MILLISECOND)
        return 0;
    double near_ticks = skid->time * skid->near.in_calls / MAX(skid->near.samples, 1);
    return MIN(skid->in_calls, near_ticks - error) - skid->in_kernel;
}

double skid_settle(struct skid *skid, const struct skid_window *window,
                   const struct task_stat *stat, int64_t scheduler_tick)
{
    int64_t used = stat->cpu_time - skid->cpu_time;
    if (!skid->has_begun || used <= 0)
        return 0;
    double in_kernel = CLAMP((double)(stat->kernel_time - skid->kernel_time) / (double)used, 0, 1);
    skid->cpu_time = stat->cpu_time;
    skid->kernel_time = stat->kernel_time;
    if (window->in_doubt <= 0 || window->time <= 0)
        return 0;

    double time = (double)window->time, in_doubt = window->in_doubt * time;
    skid->samples += window->samples;
    skid->time += time;
    skid->in_calls += window->in_calls * time;
    skid->in_kernel += in_kernel * time;
    skid->near.samples += window->near.samples;
    skid->near.in_calls += window->near.in_calls;
    double owed = find_excess(skid, scheduler_tick) - skid->returned;
    double returned = CLAMP(owed, 0, in_doubt);
    skid->returned += returned;
    return returned / in_doubt;
}
