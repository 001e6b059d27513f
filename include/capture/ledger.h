#pragma once

#include "capture/watch.h"

/*
 * What samples weigh. In wall mode a sample stands for the time since its thread was last looked
 * at. In CPU mode that is only provisional: see `settlement.h`.
 */

/** Call it on looking at a thread that may have moved. Returns what a sample would stand for. */
int64_t ledger_open_look(struct watch *watch, struct watched_thread *thread);

/** Sends a sample. In CPU mode its `time` must be set. */
void ledger_add_sample(struct watch *watch, struct watched_thread *thread,
                       const struct event *sample);

/** The same for a thread that waited `queued` for a CPU to stop on, which wall mode shows apart. */
void ledger_add_delayed_sample(struct watch *watch, struct watched_thread *thread,
                               const struct event *sample, int64_t queued);

/** Notes that a sleeper was woken but has not run, so that its stack is the same. */
void ledger_note_woken(struct watch *watch, struct watched_thread *thread);

/** Gives out the thread's time up to `until`. Unless `forced`, it may wait for more samples. */
void ledger_settle(struct watch *watch, struct watched_thread *thread, int64_t until, bool forced);

/** Gives up the thread's time from its last settlement to `until` as unsampled. */
void ledger_write_off(struct watch *watch, struct watched_thread *thread, int64_t until);
