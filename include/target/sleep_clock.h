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

/** When a thread that waits for the caller's CPU last ran on it; 0 if the kernel does not say. */
int64_t sleep_clock_last_ran_here(struct process *process, pid_t tid);
