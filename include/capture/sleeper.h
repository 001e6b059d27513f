#pragma once

#include "capture/watch.h"

/* Sampling a blocked thread without waking it. */

/** Copies the stack at `block` and sends it. Returns false if the thread ran meanwhile. */
bool sleeper_sample(struct watch *watch, struct watched_thread *thread,
                    const struct thread_block *block, int64_t time, bool is_retake);

/** Keeps the registers that stopping a sleeper revealed, so that it need not be stopped again. */
void sleeper_remember(struct watched_thread *thread, const struct stack_copy *copy);
