#include "target/activity.h"

#include <glib.h>
#include <linux/futex.h>
#include <sys/syscall.h>

static const char *const NAMES[] = {
#include <syscall_names.h>
};

enum trait {
    WAITS = 1,
    RESUMES_EXACTLY = 2, // After a stop, the kernel goes on with the time that was left.
    ON_DESCRIPTOR = 4,   // Its first argument.
};

static const uint8_t TRAITS[G_N_ELEMENTS(NAMES)] = {
#ifdef SYS_poll // Newer CPUs lack the older forms.
    [SYS_epoll_wait] = WAITS | ON_DESCRIPTOR,
    [SYS_pause] = WAITS | RESUMES_EXACTLY,
    [SYS_poll] = WAITS | RESUMES_EXACTLY,
    [SYS_select] = WAITS | RESUMES_EXACTLY,
#endif
    [SYS_accept] = ON_DESCRIPTOR,
    [SYS_accept4] = ON_DESCRIPTOR,
    [SYS_clock_nanosleep] = WAITS | RESUMES_EXACTLY,
    [SYS_close] = ON_DESCRIPTOR,
    [SYS_connect] = ON_DESCRIPTOR,
    [SYS_epoll_pwait] = WAITS | ON_DESCRIPTOR,
    [SYS_epoll_pwait2] = WAITS | ON_DESCRIPTOR,
    [SYS_fcntl] = ON_DESCRIPTOR,
    [SYS_fdatasync] = ON_DESCRIPTOR,
    [SYS_flock] = ON_DESCRIPTOR,
    [SYS_fsync] = ON_DESCRIPTOR,
    [SYS_io_getevents] = WAITS,
    [SYS_io_uring_enter] = ON_DESCRIPTOR,
    [SYS_ioctl] = ON_DESCRIPTOR,
    [SYS_nanosleep] = WAITS | RESUMES_EXACTLY,
    [SYS_ppoll] = WAITS | RESUMES_EXACTLY,
    [SYS_pread64] = ON_DESCRIPTOR,
    [SYS_preadv] = ON_DESCRIPTOR,
    [SYS_pselect6] = WAITS | RESUMES_EXACTLY,
    [SYS_pwrite64] = ON_DESCRIPTOR,
    [SYS_pwritev] = ON_DESCRIPTOR,
    [SYS_read] = ON_DESCRIPTOR,
    [SYS_readv] = ON_DESCRIPTOR,
    [SYS_recvfrom] = ON_DESCRIPTOR,
    [SYS_recvmmsg] = ON_DESCRIPTOR,
    [SYS_recvmsg] = ON_DESCRIPTOR,
    [SYS_restart_syscall] = WAITS | RESUMES_EXACTLY,
    [SYS_rt_sigsuspend] = WAITS | RESUMES_EXACTLY,
    [SYS_rt_sigtimedwait] = WAITS,
    [SYS_sched_yield] = WAITS,
    [SYS_semop] = WAITS,
    [SYS_semtimedop] = WAITS,
    [SYS_sendfile] = ON_DESCRIPTOR,
    [SYS_sendmmsg] = ON_DESCRIPTOR,
    [SYS_sendmsg] = ON_DESCRIPTOR,
    [SYS_sendto] = ON_DESCRIPTOR,
    [SYS_splice] = ON_DESCRIPTOR,
    [SYS_wait4] = WAITS | RESUMES_EXACTLY,
    [SYS_waitid] = WAITS | RESUMES_EXACTLY,
    [SYS_write] = ON_DESCRIPTOR,
    [SYS_writev] = ON_DESCRIPTOR,
};

static bool is_known(const struct syscall *call)
{
    return (unsigned long)call->number < G_N_ELEMENTS(NAMES) && NAMES[call->number];
}

static bool has_trait(const struct syscall *call, enum trait trait)
{
    return is_known(call) && (TRAITS[call->number] & trait);
}

static bool is_futex_wait(const struct syscall *call)
{
    int command = (int)call->argument[1] & FUTEX_CMD_MASK;
    return call->number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

static bool is_untimed_wait(const struct syscall *call)
{
    switch (call->number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)call->argument[3] < 0;
    case SYS_epoll_pwait2:
        return call->argument[3] == 0;
    case SYS_rt_sigtimedwait:
        return call->argument[2] == 0;
    default:
        return false;
    }
}

enum activity_kind activity_blocked_kind(char state)
{
    return state == 'D'                   ? ACTIVITY_DISK
           : state == 'T' || state == 't' ? ACTIVITY_STOPPED
                                          : ACTIVITY_SLEEP;
}

struct activity_text activity_describe(const struct activity *activity)
{
    static const char *const words[] = {[ACTIVITY_RUNNING] = "running",
                                        [ACTIVITY_RUNNABLE] = "runnable",
                                        [ACTIVITY_SLEEP] = "sleep",
                                        [ACTIVITY_DISK] = "disk",
                                        [ACTIVITY_STOPPED] = "stopped"};
    struct activity_text description;
    g_strlcpy(description.text, words[activity->kind], sizeof description.text);
    if (activity->kind == ACTIVITY_SLEEP && activity->call.number >= 0) {
        g_strlcat(description.text, ": ", sizeof description.text);
        g_strlcat(description.text, syscall_name(&activity->call).text, sizeof description.text);
    }
    return description;
}

bool activity_survives_stop(const struct activity *activity)
{
    const struct syscall *call = &activity->call;
    return activity->kind == ACTIVITY_STOPPED ||
           (activity->kind == ACTIVITY_SLEEP &&
            (has_trait(call, RESUMES_EXACTLY) || is_futex_wait(call) || is_untimed_wait(call)));
}

struct activity_text syscall_name(const struct syscall *call)
{
    struct activity_text name;
    if (is_known(call))
        g_strlcpy(name.text, NAMES[call->number], sizeof name.text);
    else
        g_snprintf(name.text, sizeof name.text, "syscall %ld", call->number);
    return name;
}

bool syscall_is_wait(const struct syscall *call)
{
    return has_trait(call, WAITS) || is_futex_wait(call);
}

bool syscall_futex(const struct syscall *call, uint64_t *address)
{
    *address = call->argument[0];
    return call->number == SYS_futex;
}

bool syscall_descriptor(const struct syscall *call, int *fd)
{
    *fd = (int)call->argument[0];
    return has_trait(call, ON_DESCRIPTOR);
}
