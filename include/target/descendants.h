#pragma once

#include "target/process.h"

/** The CPU time of the descendants that the process has waited for. */
int64_t descendants_reaped_cpu(struct process *process);

/** Whether that has grown from `reaped_cpu_before`, or a living one uses the CPU. Takes 50 ms. */
bool descendants_are_busy(struct process *process, int64_t reaped_cpu_before);

/** Appends the pid_t of each child of any of its threads. */
void descendants_append_children(struct process *process, GArray *pids);
