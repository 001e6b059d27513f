#pragma once

#include "capture/watch.h"

/*
 * CPU mode. A running thread's CPU time is too coarse to read for each sample, so its samples of a
 * second or more share the time that it really used. Threads with too few share it in a pool.
 */

/** Shares out the thread's time up to `until`. Unless `forced`, it may wait for more samples. */
void settlement_share(struct watch *watch, struct watched_thread *thread, int64_t until,
                      bool forced);

void settlement_share_pool(struct watch *watch, bool forced);

/** Gives up the time that has not been shared out as unsampled. */
void settlement_write_off(struct watch *watch, struct watched_thread *thread);
