#pragma once

#include "target/procfs.h"

/*
 * An interrupt takes about a microsecond to reach a thread on another CPU. If the thread enters a
 * system call meanwhile, it stops at the call's end, so each call draws that much time from the
 * code before it. The kernel's own ticks have no such skid, and their count tells how much it was.
 */

/** One thread's evidence. Zeroed, it has none. */
struct skid {
    bool has_begun;
    int64_t cpu_time, kernel_time; // The kernel's counts, at the end of the last window.
    double samples, time;
    double excess;     // The time that samples put in system calls, less what the kernel did.
    double unreturned; // The part of it that no window has given back.
};

/** A second or so of a thread's samples. Their shares are from 0 to 1. */
struct skid_window {
    unsigned samples;
    int64_t time;
    double in_calls;
    double in_doubt; // The part of those that stopped promptly, and so may have skidded.
    double busy;     // The share of the time by the clock in which the thread did not sleep.
};

/** Call it at each sample. */
void skid_begin(struct skid *skid, const struct task_stat *stat);

/** Ends a window. Returns what share of its samples in doubt stands for the code before a call. */
double skid_settle(struct skid *skid, const struct skid_window *window,
                   const struct task_stat *stat, int64_t scheduler_tick);
