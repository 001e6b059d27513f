#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * The tracing threads of this process, when recordings overlap as they do in `serve`. They would
 * otherwise take one another's moment with a thread for a denial, and one another's SIGCHLD.
 */

/** The calling thread begins, or ends, to be one. */
void peers_join(void);
void peers_leave(void);

/** Seizes, with a stop at `exec`. Fails with errno: EBUSY if a peer has the thread for now. */
bool peers_seize(pid_t tid);

/** Sends SIGCHLD to each of the others, since the one that the caller took may have been theirs. */
void peers_wake(void);
