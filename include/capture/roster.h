#pragma once

#include "capture/watch.h"

/*
 * Which threads a process has, and which of them deserve a look on every tick. The others are
 * quiet, and cost nothing: the process's CPU clock is the exact sum of its threads' times, so it
 * tells when one of them has run.
 */

/** Starts watching a process. If `is_new`, all of its CPU time counts, else only what is to come.
 */
struct watched_process *roster_add_process(struct watch *watch, struct process *opened,
                                           bool is_new);

/** Reads the times of the active threads, and finds those that woke, were born or have gone. */
void roster_refresh(struct watch *watch, struct watched_process *process, bool thorough);

/** Reads the thread's times and credits it with the CPU time since. False if it is gone. */
bool roster_read_times(struct watched_thread *thread);

void roster_activate(struct watch *watch, struct watched_thread *thread);

/** Removes the threads that have gone, and lets idle ones go quiet. */
void roster_tidy(struct watch *watch, struct watched_process *process);

/** Gives out the last of the process's time, and frees it. */
void roster_remove_process(struct watch *watch, struct watched_process *process);

typedef void thread_visitor(struct watch *watch, struct watched_thread *thread);

/** Visits every thread of every process. */
void roster_visit(struct watch *watch, thread_visitor *visit);
