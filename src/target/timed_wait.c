#include "target/timed_wait.h"

#include "target/inject.h"
#include "target/open_file.h"
#include "target/wait_stub.h"

#include <errno.h>
#include <glib.h>
#include <linux/io_uring.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum timeout_form {
    IN_MILLISECONDS,
    IN_TIMESPEC,
    IN_RING_ARGUMENT,
    LEFT_IN_TIMESPEC,
    LEFT_IN_TIMEVAL,
    OF_RECEIVING,
    OF_SENDING,
};

enum {
    RING_FLAGS = 3,
    // Newer flags make the timeout absolute, or put it elsewhere.
    PLAIN_RING_FLAGS = (IORING_ENTER_REGISTERED_RING << 1) - 1,
};

struct shape {
    long number;
    enum timeout_form form;
    int argument; // The timeout, or the socket.
};

static const struct shape SHAPES[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, IN_MILLISECONDS, 3},
    {SYS_select, LEFT_IN_TIMEVAL, 4},
#endif
    {SYS_pselect6, LEFT_IN_TIMESPEC, 4},
    {SYS_ppoll, LEFT_IN_TIMESPEC, 2},
    {SYS_epoll_pwait, IN_MILLISECONDS, 3},
    {SYS_epoll_pwait2, IN_TIMESPEC, 3},
    {SYS_rt_sigtimedwait, IN_TIMESPEC, 2},
    {SYS_semtimedop, IN_TIMESPEC, 3},
    {SYS_io_getevents, IN_TIMESPEC, 4},
    {SYS_io_pgetevents, IN_TIMESPEC, 4},
    {SYS_io_uring_enter, IN_RING_ARGUMENT, 4},
    {SYS_accept, OF_RECEIVING, 0},
    {SYS_accept4, OF_RECEIVING, 0},
    {SYS_read, OF_RECEIVING, 0},
    {SYS_readv, OF_RECEIVING, 0},
    {SYS_preadv2, OF_RECEIVING, 0},
    {SYS_recvfrom, OF_RECEIVING, 0},
    {SYS_recvmsg, OF_RECEIVING, 0},
    {SYS_recvmmsg, OF_RECEIVING, 0},
    {SYS_splice, OF_RECEIVING, 0},
    {SYS_splice, OF_SENDING, 2},
    {SYS_connect, OF_SENDING, 0},
    {SYS_write, OF_SENDING, 0},
    {SYS_writev, OF_SENDING, 0},
    {SYS_pwritev2, OF_SENDING, 0},
    {SYS_sendto, OF_SENDING, 0},
    {SYS_sendmsg, OF_SENDING, 0},
    {SYS_sendmmsg, OF_SENDING, 0},
    {SYS_sendfile, OF_SENDING, 0},
};

static const struct shape *shape_of(const struct hold *hold, const struct syscall *call)
{
    for (const struct shape *shape = SHAPES; shape < SHAPES + G_N_ELEMENTS(SHAPES); shape++) {
        if (shape->number != call->number)
            continue;
        // With no timeout, the kernel restarts a socket call itself, unless it has moved data.
        if (shape->form < OF_RECEIVING ||
            (hold->syscall.outcome == SYSCALL_RETURNED &&
             open_file_kind(hold->process, hold->tid, (int)call->argument[shape->argument]) ==
                 OPEN_FILE_SOCKET))
            return shape;
    }
    return NULL;
}

static bool read_exactly(const struct hold *hold, uint64_t address, void *buffer, size_t size)
{
    return address && process_read_through(hold->process, hold->tid, address, buffer, size) == size;
}

/** Zero is no wait at all, or a socket's way to say NEVER. */
static int64_t length_of(int64_t seconds, int64_t fraction, int64_t unit)
{
    return (uint64_t)seconds > INT32_MAX || (uint64_t)fraction > SECOND || !(seconds | fraction)
               ? NEVER
               : seconds * SECOND + fraction * unit;
}

static int64_t read_length(const struct hold *hold, uint64_t address, int64_t unit)
{
    struct timespec time; // A `timeval` is laid out alike.
    return read_exactly(hold, address, &time, sizeof time)
               ? length_of(time.tv_sec, time.tv_nsec, unit)
               : NEVER;
}

static int64_t find_length(const struct hold *hold, const struct syscall *call,
                           const struct shape *shape)
{
    uint64_t argument = call->argument[shape->argument];
    struct io_uring_getevents_arg ring;
    switch (shape->form) {
    case IN_MILLISECONDS:
        return (int)argument > 0 ? (int)argument * MILLISECOND : NEVER;
    case IN_TIMESPEC:
    case LEFT_IN_TIMESPEC:
        return read_length(hold, argument, 1);
    case LEFT_IN_TIMEVAL:
        return read_length(hold, argument, MICROSECOND);
    case IN_RING_ARGUMENT:
        return call->argument[RING_FLAGS] & IORING_ENTER_EXT_ARG &&
                       (uint32_t)call->argument[RING_FLAGS] <= PLAIN_RING_FLAGS &&
                       read_exactly(hold, argument, &ring, sizeof ring)
                   ? read_length(hold, ring.ts, 1)
                   : NEVER;
    default:
        return 0;
    }
}

bool timed_wait_find(const struct hold *hold, struct timed_wait *wait)
{
    if (!hold->stopped || hold->job_control || hold->syscall.outcome == SYSCALL_NONE)
        return false;
    struct stopped_syscall repaired = arch_stopped_syscall(hold->tid, &hold->context);
    const struct shape *shape =
        repaired.outcome == SYSCALL_RESTARTING ? shape_of(hold, &repaired.call) : NULL;
    if (!shape)
        return false;
    *wait = (struct timed_wait){repaired.call, find_length(hold, &repaired.call, shape),
                                shape->form == LEFT_IN_TIMESPEC || shape->form == LEFT_IN_TIMEVAL};
    return wait->length != NEVER;
}

static struct pollfd socket_of(const struct syscall *call, const struct shape *shape)
{
    return (struct pollfd){(int)call->argument[shape->argument],
                           shape->form == OF_SENDING ? POLLOUT : POLLIN};
}

bool timed_wait_ask_socket(struct hold *hold, const struct maps *maps, struct timed_wait *wait)
{
    const struct shape *shape = shape_of(hold, &wait->call);
    uint64_t frame = shape && !hold->signal ? inject_find_room(hold, maps, false) : 0;
    if (!frame)
        return false;
    struct question {
        struct timeval timeout;
        socklen_t size;
        struct pollfd socket;
        struct timespec no_time;
    } question = {.size = sizeof question.timeout, .socket = socket_of(&wait->call, shape)};
#define FIELD(name) INJECT_DATA(offsetof(struct question, name))
    struct injection injection = {0};
    memcpy(injection.data, &question, sizeof question);
    injection_add(&injection,
                  (struct call_step){
                      .number = SYS_getsockopt,
                      .argument = {(uint64_t)question.socket.fd, SOL_SOCKET,
                                   shape->form == OF_SENDING ? SO_SNDTIMEO : SO_RCVTIMEO,
                                   FIELD(timeout), FIELD(size)},
                  });
    injection_add(&injection, (struct call_step){.number = SYS_ppoll,
                                                 .argument = {FIELD(socket), 1, FIELD(no_time)}});
    if (!inject_into(hold, frame, &injection, NULL) || injection.plan.step[0].result != 0)
        return false;
    memcpy(&question, injection.data, sizeof question);
    wait->length = length_of(question.timeout.tv_sec, question.timeout.tv_usec, MICROSECOND);
    // Some calls wait though their socket polls as ready, as `connect` does on a Unix socket.
    return wait->length == NEVER || injection.plan.step[1].result == 0;
}

/** Its wrappers are functions, whose callers expect nothing of an argument's register. */
static bool is_in_libc(const struct hold *hold, const struct maps *maps)
{
    const struct mapping *code =
        maps_find(maps, arch_context_regs(&hold->context).value[ARCH_REG_PC]);
    const char *name = code ? strrchr(code->path, '/') : NULL;
    return name && (g_str_has_prefix(name, "/libc.so") || g_str_has_prefix(name, "/libc-2.") ||
                    g_str_has_prefix(name, "/ld-musl-"));
}

static bool change_in_place(struct hold *hold, const struct syscall *call)
{
    arch_change_syscall(&hold->context, call);
    return arch_write_context(hold->tid, &hold->context);
}

bool timed_wait_shorten(struct hold *hold, const struct maps *maps, const struct timed_wait *wait,
                        int64_t left)
{
    const struct shape *shape = shape_of(hold, &wait->call);
    if (!shape)
        return false;
    struct syscall call = wait->call;
    struct wait_data data = {.left = clock_timespec(left)};
    uint64_t *timeout = &call.argument[shape->argument], address = wait_stub_data_address(hold);
    int64_t expiry = 0;
    switch (shape->form) {
    case IN_MILLISECONDS:
        *timeout = (uint64_t)((left + MILLISECOND - 1) / MILLISECOND);
        if (!wait->needs_stub && is_in_libc(hold, maps))
            return change_in_place(hold, &call);
        break;
    case IN_TIMESPEC:
        *timeout = address;
        break;
    case LEFT_IN_TIMEVAL:
    case LEFT_IN_TIMESPEC:
        data.left.tv_nsec /= shape->form == LEFT_IN_TIMEVAL ? MICROSECOND : 1;
        return process_write_through(hold->process, hold->tid, *timeout, &data.left,
                                     sizeof data.left);
    case IN_RING_ARGUMENT:
        if (!read_exactly(hold, *timeout, &data.ring, sizeof data.ring))
            return false;
        data.ring.ts = address;
        *timeout = address + offsetof(struct wait_data, ring);
        break;
    default:
        data.socket = socket_of(&call, shape);
        expiry = call.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
        call =
            (struct syscall){SYS_ppoll, {address + offsetof(struct wait_data, socket), 1, address}};
    }
    return wait_stub_enter(hold, &wait->call, &call, expiry, &data);
}
