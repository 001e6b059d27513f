#include "recording/time_summary.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/warning.h"
#include "target/descendants.h"

#include <inttypes.h>

static double microseconds(int64_t time)
{
    return (double)time / MICROSECOND;
}

static void add_rate(struct summary *summary, const struct recording_options *options,
                     const struct capture_stats *stats)
{
    double taken = stats->deferred_stops
                       ? (double)stats->stops / (double)(stats->stops + stats->deferred_stops)
                       : 1;
    double achieved =
        MIN(taken * (double)stats->ticks * SECOND / (double)MAX(stats->elapsed, 1), options->rate);
    summary_add_figure(summary, "rate_asked_hz", options->rate);
    summary_add_figure(summary, "rate_achieved_hz", achieved);
    summary_add_figure(summary, "ticks", (double)stats->ticks);
    summary_add_figure(summary, "ticks_skipped", (double)stats->skipped_ticks);
    summary_add_figure(summary, "stops_deferred", (double)stats->deferred_stops);
    summary_add_line(summary, "rate: %.10g Hz asked, %.*f Hz achieved; ticks skipped: %" PRIu64,
                     options->rate, achieved < 100, achieved, stats->skipped_ticks);
    if (achieved < 0.8 * options->rate && stats->skipped_ticks + stats->deferred_stops > 10)
        summary_add_line(
            summary,
            "the rate gave way to %.2g%% of what was asked, to keep pauses within %g%% of a "
            "thread's time or for want of a CPU; counts still stand for time",
            100 * achieved / options->rate, 100 * options->max_overhead);
}

static void add_pauses(struct summary *summary, const struct capture_stats *stats)
{
    summary_add_figure(summary, "stops", (double)stats->stops);
    summary_add_figure(summary, "pause_median_us", microseconds(stats->pause_median));
    summary_add_figure(summary, "pause_p99_us", microseconds(stats->pause_99th));
    summary_add_figure(summary, "pause_max_us", microseconds(stats->pause_longest));
    summary_add_figure(summary, "pause_total_us", microseconds(stats->pause_total));
    if (stats->stops == 0)
        summary_add_line(summary, "pauses: none");
    else
        summary_add_line(
            summary, "pauses: median %s, 99th percentile %s, longest %s, %s in all",
            quantity_time(stats->pause_median).text, quantity_time(stats->pause_99th).text,
            quantity_time(stats->pause_longest).text, quantity_time(stats->pause_total).text);
}

static void add_discarded(struct summary *summary, const struct capture_stats *stats)
{
    summary_add_figure(summary, "stops_discarded", (double)stats->discarded_stops);
    if (stats->discarded_stops > stats->stops / 100)
        summary_add_line(summary,
                         "%" PRIu64 " of %" PRIu64 " stops gave no sample: the thread was waiting "
                         "for a CPU, or had just made way for the sampler",
                         stats->discarded_stops, stats->stops);
}

static void add_late(struct summary *summary, const struct capture_stats *stats)
{
    summary_add_figure(summary, "stops_too_late", (double)stats->late_stops);
    if (stats->late_stops > stats->stops / 20)
        summary_add_line(
            summary,
            "stops left out since the sampler got a CPU too late to sample fairly: %" PRIu64,
            stats->late_stops);
}

static void add_disturbances(struct summary *summary, const struct capture_stats *stats)
{
    summary_add_figure(summary, "transfers_left_short", (double)stats->transfers_left_short);
    if (stats->transfers_left_short)
        warning_add("%" PRIu64 " of the target's transfers may have returned short because of a "
                    "pause\nsee \"Transfers\" in docs/effects.md",
                    stats->transfers_left_short);
    summary_add_figure(summary, "calls_left_interrupted", (double)stats->calls_left_interrupted);
    if (stats->calls_left_interrupted)
        warning_add("%" PRIu64
                    " of the target's system calls may have failed with EINTR because of "
                    "a pause\nsee \"Waits\" in docs/effects.md",
                    stats->calls_left_interrupted);
}

void time_summary_add(struct summary *summary, const struct recording_options *options,
                      const struct capture_stats *stats)
{
    summary_add_figure(summary, "threads", (double)stats->threads);
    summary_add_figure(summary, "processes", (double)stats->processes);
    summary_add_line(summary, "seen: %" PRIu64 " thread%s in %" PRIu64 " process%s", stats->threads,
                     stats->threads == 1 ? "" : "s", stats->processes,
                     stats->processes == 1 ? "" : "es");
    add_rate(summary, options, stats);
    add_pauses(summary, stats);
    add_discarded(summary, stats);
    add_late(summary, stats);
    add_disturbances(summary, stats);
    summary_add_figure(summary, "scheduler_slice_granted", stats->slice_granted);
    if (!stats->slice_granted && options->mode == PROFILE_CPU && stats->ticks > 0)
        summary_add_line(summary,
                         "the scheduler refused a short slice (before Linux 6.12 it does): short "
                         "bursts on the sampler's own CPU may show as [unsampled]");
}

void time_summary_warn_idle(struct process *process, const struct recording_options *options,
                            int64_t children_cpu_at_start)
{
    pid_t pid = process_pid(process);
    if (options->launch || !process_is_alive(process))
        warning_add("the profile is empty: process %d ended before it had used a sample's worth of "
                    "CPU time\nraise --rate, or see where it waits with --mode wall",
                    pid);
    else if (!options->subprocesses && descendants_are_busy(process, children_cpu_at_start))
        warning_add("the profile is empty: process %d slept throughout, but its descendants are "
                    "busy\nfollow them with -s",
                    pid);
    else
        warning_add("the profile is empty: process %d slept throughout\nsee where it waits with "
                    "--mode wall",
                    pid);
}
