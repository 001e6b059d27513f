#pragma once

#include "target/process.h"

/**
 * Tells when a sleeping thread last ran, from the scheduler's own note. That is on a clock of each
 * CPU's own, so the calling thread visits the CPU to compare it with ours.
 */
struct sleep_clock;

struct sleep_clock *sleep_clock_create(void);

/** Accepts NULL. */
void sleep_clock_destroy(struct sleep_clock *clock);

struct sleep_reading {
    int64_t since;  // Never too early, or 0 if it cannot be told.
    int64_t sleeps; // As `sleep_count` gives it.
};

struct sleep_reading sleep_clock_read(struct sleep_clock *clock, struct process *process,
                                      pid_t tid);

/** How often the thread has given up its CPU by itself, stops included; negative if it is gone. */
int64_t sleep_count(struct process *process, pid_t tid);

/** A CPU's clock leaves out interrupts and stolen time, so it only ever falls further behind. */
struct cpu_clock {
    int64_t compared_at; // 0 if the kernel does not show it.
    int64_t behind;
};

/** Compares the clock of the caller's CPU. A delay can only make it seem further behind. */
struct cpu_clock sleep_clock_compare_here(void);
