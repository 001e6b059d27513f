#pragma once

#include "target/procfs.h"

/*
 * An interrupt takes about a microsecond to reach a thread on another CPU. If the thread enters a
 * system call meanwhile, it stops at the call's end, so each call draws that much time from the
 * code before it. The kernel's own ticks have no such skid, and their count tells how much it was.
 */

/** Periodic work can keep step with the kernel's ticks. Our samples near them then do so too. */
struct near_ticks {
    unsigned samples, in_calls;
};

/** One thread's evidence. Zeroed, it has none. */
struct skid {
    bool has_begun;
    int64_t cpu_time, kernel_time; // The kernel's counts, at the end of the last window.
    struct near_ticks near;
    double samples, time;
    double in_calls, in_kernel; // Of that time: by our samples, and by the kernel's ticks.
    double returned;
};

/** A second or so of a thread's samples. Their shares are from 0 to 1. */
struct skid_window {
    unsigned samples;
    int64_t time;
    double in_calls;
    double in_doubt; // The part of those that stopped promptly, and so may have skidded.
    struct near_ticks near;
};

/** Call it at each sample that is in doubt. */
void skid_begin(struct skid *skid, const struct task_stat *stat);

/** Call it at each sample. */
void skid_count(struct near_ticks *near, int64_t time, bool is_in_call, int64_t scheduler_tick);

/** Ends a window. Returns what share of its samples in doubt stands for the code before a call. */
double skid_settle(struct skid *skid, const struct skid_window *window,
                   const struct task_stat *stat, int64_t scheduler_tick);
