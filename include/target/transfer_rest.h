#pragma once

#include "target/transfer.h"

#include <limits.h>
#include <sys/socket.h>

/** The call that moves the bytes that a cut transfer did not. */
struct transfer_rest {
    struct syscall call;
    bool has_message;
    struct msghdr message;
    size_t vector_count; // 0 when the call takes no vectors.
    struct iovec vector[IOV_MAX];
};

/**
 * Decides whether the held thread's call would have gone on but for the stop. If it returns
 * TRANSFER_CONTINUED, `rest` is filled, but for the addresses of its message and vectors.
 */
enum transfer_fate transfer_find_rest(const struct hold *hold, struct transfer_rest *rest);

/** Whether the result may be that of a transfer that was cut, by the registers alone. */
bool transfer_may_be_short(const struct stopped_syscall *stopped);
