#include "target/transfer_rest.h"

#include "target/open_file.h"

#include <glib.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

// The kernel's MAX_RW_COUNT: no call moves more.
enum {
    LARGEST_TRANSFER = 0x7ffff000,
    NO_FLAGS = -1
};

enum direction {
    READS,
    WRITES,
    RECEIVES,
    SENDS,
    SENDS_FILE,
    ALWAYS_WHOLE
};

enum layout {
    BUFFER,  // The size follows the address.
    VECTORS, // Their number follows their address.
    MESSAGE,
    SIZE_ONLY, // The kernel advances the offsets.
};

struct shape {
    long number;
    enum direction direction;
    enum layout layout;
    int data, flags; // Which arguments they are.
};

// Only devices that ignore offsets continue a read, so the positioned reads need none advanced.
static const struct shape SHAPES[] = {
    {SYS_read, READS, BUFFER, 1, NO_FLAGS},
    {SYS_pread64, READS, BUFFER, 1, NO_FLAGS},
    {SYS_readv, READS, VECTORS, 1, NO_FLAGS},
    {SYS_preadv, READS, VECTORS, 1, NO_FLAGS},
    {SYS_preadv2, READS, VECTORS, 1, 5},
    {SYS_write, WRITES, BUFFER, 1, NO_FLAGS},
    {SYS_writev, WRITES, VECTORS, 1, NO_FLAGS},
    {SYS_pwritev2, WRITES, VECTORS, 1, 5},
    {SYS_recvfrom, RECEIVES, BUFFER, 1, 3},
    {SYS_recvmsg, RECEIVES, MESSAGE, 1, 2},
    {SYS_sendto, SENDS, BUFFER, 1, 3},
    {SYS_sendmsg, SENDS, MESSAGE, 1, 2},
    {SYS_sendfile, SENDS_FILE, SIZE_ONLY, 3, NO_FLAGS},
    {SYS_copy_file_range, ALWAYS_WHOLE, SIZE_ONLY, 4, NO_FLAGS},
    {SYS_getrandom, ALWAYS_WHOLE, BUFFER, 0, NO_FLAGS},
};

static const struct shape *shape_of(long number)
{
    for (size_t index = 0; index < G_N_ELEMENTS(SHAPES); index++) {
        if (SHAPES[index].number == number)
            return &SHAPES[index];
    }
    return NULL;
}

/** Rules out most short results from the registers alone, since looking further costs a pause. */
static bool may_be_cut(const struct shape *shape, uint64_t flags, uint64_t done)
{
    // The zero and random devices look for signals between blocks.
    enum {
        DEVICE_BLOCK = 64
    };
    switch (shape->direction) {
    case READS:
        return done % DEVICE_BLOCK == 0 && !(flags & RWF_NOWAIT);
    case WRITES:
        return !(flags & RWF_NOWAIT);
    case RECEIVES:
        return (flags & (MSG_WAITALL | MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL;
    case SENDS:
        return !(flags & MSG_DONTWAIT);
    default:
        return true;
    }
}

bool transfer_may_be_short(const struct stopped_syscall *stopped)
{
    const struct shape *shape = shape_of(stopped->call.number);
    const uint64_t *argument = stopped->call.argument;
    uint64_t done = (uint64_t)stopped->result;
    if (stopped->result <= 0 || done >= LARGEST_TRANSFER)
        return false;
    if (!shape)
        return stopped->call.number == SYS_io_uring_enter;
    return (shape->layout != BUFFER || done < argument[shape->data + 1]) &&
           may_be_cut(shape, shape->flags == NO_FLAGS ? 0 : argument[shape->flags], done);
}

static bool would_have_finished(const struct hold *hold, enum direction direction)
{
    if (direction == ALWAYS_WHOLE)
        return true;
    int fd = (int)hold->syscall.call.argument[0];
    enum open_file_kind kind = open_file_kind(hold->process, hold->tid, fd);
    if (direction == READS || kind == OPEN_FILE_ENDLESS)
        return kind == OPEN_FILE_ENDLESS;
    // Into a pipe, sendfile moves one pipeful by design; a write to a file ignores signals.
    if (kind == (direction == SENDS_FILE ? OPEN_FILE_PIPE : OPEN_FILE_OTHER))
        return false;
    return open_file_blocks(hold->process, hold->tid, fd) &&
           (direction != RECEIVES || open_file_is_stream(hold->process, hold->tid, fd));
}

static bool skip_vectors(const struct hold *hold, uint64_t address, uint64_t count, uint64_t done,
                         struct transfer_rest *rest)
{
    size_t size = count * sizeof(struct iovec);
    if (count > IOV_MAX ||
        process_read_through(hold->process, hold->tid, address, rest->vector, size) != size)
        return false;
    uint64_t allowed = LARGEST_TRANSFER - done;
    for (size_t index = 0; index < count; index++) {
        struct iovec vector = rest->vector[index];
        uint64_t skipped = MIN(done, vector.iov_len),
                 length = MIN(vector.iov_len - skipped, allowed);
        done -= skipped;
        allowed -= length;
        if (length > 0)
            rest->vector[rest->vector_count++] =
                (struct iovec){(void *)((uint64_t)vector.iov_base + skipped), length};
    }
    return rest->vector_count > 0;
}

/** Takes the bytes that are done off the call's data. Returns false if none are left. */
static bool skip_done(const struct hold *hold, const struct shape *shape, uint64_t done,
                      struct transfer_rest *rest)
{
    uint64_t *data = &rest->call.argument[shape->data];
    if (shape->layout == VECTORS)
        return skip_vectors(hold, data[0], data[1], done, rest);
    if (shape->layout == MESSAGE) {
        struct msghdr *message = &rest->message;
        return process_read_through(hold->process, hold->tid, *data, message, sizeof *message) ==
                   sizeof *message &&
               skip_vectors(hold, (uint64_t)message->msg_iov, message->msg_iovlen, done, rest);
    }
    if (shape->layout == BUFFER)
        *data++ += done;
    uint64_t wanted = MIN(*data, LARGEST_TRANSFER);
    *data = wanted - done;
    return done < wanted;
}

/**
 * io_uring_enter returns how many requests it submitted, whether or not its wait was cut. Waiting
 * again returns at once if it was not; but a timeout, which may have passed, would begin anew.
 */
static enum transfer_fate find_rest_of_ring_wait(const struct hold *hold,
                                                 struct transfer_rest *rest)
{
    enum {
        TO_SUBMIT = 1,
        MIN_COMPLETE,
        FLAGS
    };
    uint64_t *argument = rest->call.argument;
    if (hold->syscall.result != (uint32_t)argument[TO_SUBMIT] ||
        (uint32_t)argument[MIN_COMPLETE] == 0 ||
        (argument[FLAGS] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) !=
            IORING_ENTER_GETEVENTS)
        return TRANSFER_NOT_CUT;
    argument[TO_SUBMIT] = 0;
    return TRANSFER_CONTINUED;
}

enum transfer_fate transfer_find_rest(const struct hold *hold, struct transfer_rest *rest)
{
    if (!transfer_may_be_short(&hold->syscall))
        return TRANSFER_NOT_CUT;
    const struct shape *shape = shape_of(hold->syscall.call.number);
    rest->call = hold->syscall.call;
    rest->has_message = shape && shape->layout == MESSAGE;
    rest->vector_count = 0;
    if (!shape)
        return find_rest_of_ring_wait(hold, rest);
    uint64_t done = (uint64_t)hold->syscall.result;
    uint64_t flags = shape->flags == NO_FLAGS ? 0 : rest->call.argument[shape->flags];
    if (!skip_done(hold, shape, done, rest) || !would_have_finished(hold, shape->direction))
        return TRANSFER_NOT_CUT;

    // Nothing here tells whether such a call's first argument suits it, and a wrong one spoils
    // data.
    if (shape->direction == ALWAYS_WHOLE && !arch_first_argument_is_sure(hold->tid))
        return TRANSFER_LEFT_SHORT;
    // A peek would see the same bytes again, and the kernel has overwritten the room for control
    // data. A second zero-copy send would get a completion that the program does not expect.
    if (shape->direction == RECEIVES &&
        ((flags & MSG_PEEK) || (rest->has_message && rest->message.msg_control)))
        return TRANSFER_LEFT_SHORT;
    if (shape->direction == SENDS) {
        if (flags & MSG_ZEROCOPY)
            return TRANSFER_LEFT_SHORT;
        // A send that has moved some bytes raises no SIGPIPE, and has made its connection.
        rest->call.argument[shape->flags] = (flags | MSG_NOSIGNAL) & ~(uint64_t)MSG_FASTOPEN;
    }
    // The peer's address and any descriptors went with the first part.
    memset(&rest->message, 0, sizeof rest->message);
    if (shape->layout == BUFFER && shape->flags != NO_FLAGS)
        rest->call.argument[4] = rest->call.argument[5] = 0;
    return TRANSFER_CONTINUED;
}
