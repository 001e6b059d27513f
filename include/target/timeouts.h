#pragma once

#include "target/tracer.h"

/**
 * After a stop, `epoll_wait`, `sigtimedwait`, `semtimedop`, the waits for asynchronous I/O and
 * socket calls begin their timeouts anew, and `select` and `ppoll` leave out the time of the stop.
 * This has them wait only for the time that is left, and warns where it cannot. It serves one
 * process, on the thread of one tracer.
 *
 * All but `timeouts_pin` accept NULL for `timeouts`, and then leave waits as they are.
 */
struct timeouts;

/** `process` is borrowed. */
struct timeouts *timeouts_create(struct process *process);

void timeouts_destroy(struct timeouts *timeouts);
DEFINE_GUARD(timeouts, timeouts_destroy)

/** Before a stop of a sleeping thread: notes since when it has slept. */
void timeouts_note(struct timeouts *timeouts, pid_t tid);

/**
 * Returns whether the held thread is in a wait that may need `timeouts_resume`. Call it before the
 * thread runs anything. It has been stopped at least since `held_at`.
 */
bool timeouts_take(struct timeouts *timeouts, const struct hold *hold, int64_t held_at);

/** Just before the release: shortens the wait that `timeouts_take` found, if it found one. */
void timeouts_resume(struct timeouts *timeouts, struct hold *hold);

/** After that, for a thread that will soon be stopped again: keeps it to the same deadline. */
void timeouts_remember(struct timeouts *timeouts, const struct hold *hold);

/**
 * For a tracer that stays attached, in place of those above. A signal that the program ignores
 * still wakes a traced thread, and nothing tells when its wait began. This drops such a signal and
 * fixes the wait's deadline from now, so that further ones cannot put it off for ever.
 */
void timeouts_pin(struct timeouts *timeouts, struct hold *hold);
