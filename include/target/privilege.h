#pragma once

#include "target/tracer.h"

/* The kernel withholds setuid, setgid and file capabilities from a program that starts traced. */

/** Whether `call`, which thread `tid` is entering, is an `exec` of such a program. */
bool privilege_is_at_stake(struct process *process, pid_t tid, const struct syscall *call);

/** Whether the process `pid` is running such a program. */
bool privilege_was_at_stake(pid_t pid);

/** Whether that is so, and the process has no more privilege than the user who started it. */
bool privilege_was_withheld(struct process *process);

/**
 * Sends a held thread that has just returned from `exec` to repeat it, so that it gains its
 * privilege once it is released.
 */
MUST_CHECK bool privilege_repeat_exec(struct hold *hold);
