#include "capture/skid.h"

#include "base/clock.h"

#include <math.h>

// A thread that wakes by a timer may keep step with the kernel's ticks, and so hide from them.
static const double LEAST_BUSY = 0.25;

static const double STANDARD_ERRORS = 2.5;

// Page faults are the kernel's time too, and must not cover for skid long after.
#define LARGEST_CREDIT (100 * MILLISECOND)

void skid_begin(struct skid *skid, const struct task_stat *stat)
{
    if (!skid->has_begun)
        *skid = (struct skid){true, stat->cpu_time, stat->kernel_time};
}

static bool is_beyond_chance(const struct skid *skid, double in_calls, int64_t scheduler_tick)
{
    double share = CLAMP(in_calls, 0.1, 0.5), ticks = skid->time / (double)scheduler_tick;
    double error = sqrt(share * (1 - share) * (1 / skid->samples + 1 / ticks));
    // The kernel gives its counts in hundredths of a second.
    return skid->excess > STANDARD_ERRORS * error * skid->time + 10 * MILLISECOND;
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
    if (window->busy < LEAST_BUSY || window->in_doubt <= 0 || window->time <= 0)
        return 0;

    double time = (double)window->time, excess = (window->in_calls - in_kernel) * time;
    skid->samples += window->samples;
    skid->time += time;
    skid->excess = MAX(skid->excess + excess, -LARGEST_CREDIT);
    skid->unreturned = MAX(skid->unreturned + excess, -LARGEST_CREDIT);
    if (!is_beyond_chance(skid, window->in_calls, scheduler_tick))
        return 0;
    double returned = CLAMP(skid->unreturned, 0, window->in_doubt * time);
    skid->unreturned -= returned;
    return returned / (window->in_doubt * time);
}
