#pragma once

#include "target/maps.h"
#include "target/tracer.h"

/** A wait that a held thread is about to restart, timeout and all. */
struct timed_wait {
    struct syscall call;
    int64_t length;    // Or 0 if only its socket can tell.
    bool is_remainder; // The kernel has taken off the time until the stop.
    bool needs_stub; // The caller may set it: go on from the wait stub even where that is needless.
};

/** False if the thread is in no such wait. The thread runs nothing. */
MUST_CHECK bool timed_wait_find(const struct hold *hold, struct timed_wait *wait);

/**
 * Has the thread ask its socket for `wait->length`, which is NEVER if there is no timeout. It needs
 * `INJECT_SOCKET_WAITS`. Fails unless `timed_wait_shorten` can work.
 */
MUST_CHECK bool timed_wait_ask_socket(struct hold *hold, const struct maps *maps,
                                      struct timed_wait *wait);

/** Makes the wait end after `left`, and updates `hold->context`. */
MUST_CHECK bool timed_wait_shorten(struct hold *hold, const struct maps *maps,
                                   const struct timed_wait *wait, int64_t left);
