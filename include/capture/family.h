#pragma once

#include "capture/watch.h"

/* Which processes are watched: the root, and with `subprocesses` its descendants. */

/** Starts watching the root and the descendants that it has now. */
void family_begin(struct watch *watch);

/** Starts watching the new children of the threads that have just run. */
void family_discover(struct watch *watch);

/**
 * Finds children that were handed to another parent, and credits the pool with the CPU time of
 * those that came and went unseen.
 */
void family_review(struct watch *watch);

/** Removes the processes that have ended, or all of them. */
void family_tidy(struct watch *watch, bool all);

/** Whether a thread of the process may be traced now without harm. */
bool family_may_seize(const struct watch *watch, struct watched_process *process);
