#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * A traced thread that exits must be waited for by its tracer, and that also consumes the status
 * of a real child of ours. So all waiting for exits goes through here. Any thread may call these.
 */

/** Keeps the status of the child `pid` for `children_watched_status`, whoever reaps it. */
void children_watch(pid_t pid);

/** Reaps `tid` if it has exited, and never consumes a ptrace stop. True if it is no longer ours. */
bool children_reap(pid_t tid);

/**
 * Takes the report of a ptrace stop that has no signal to lose. Until then, the kernel refuses
 * every request for a thread that `exec` has given its process's id.
 */
void children_consume_stop(pid_t tid);

/** Reaps those of our real children, adopted ones too, that have exited. */
void children_reap_all(void);

/** Returns the watched child's status as a shell would give it, or -1 if it is not reaped yet. */
int children_watched_status(void);

/** Sleeps until a child or a traced thread may have changed state, for at most `longest`. */
void children_await_change(int64_t longest);
