#include "target/disturbance.h"

#include "base/warning.h"
#include "target/activity.h"
#include "target/open_file.h"
#include "target/privilege.h"
#include "target/transfer_rest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static bool is_socket(const struct hold *hold, int argument)
{
    return open_file_kind(hold->process, hold->tid, (int)hold->syscall.call.argument[argument]) ==
           OPEN_FILE_SOCKET;
}

/** Whether EINTR from this call means that it did nothing. From `close` or a file it may not. */
static bool may_run_again(const struct hold *hold)
{
    switch (hold->syscall.call.number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
        return is_socket(hold, 0);
    case SYS_fallocate: // Older kernels give up on tmpfs. Allocating twice does no harm.
        return (hold->syscall.call.argument[1] & ~(uint64_t)FALLOC_FL_KEEP_SIZE) == 0;
    case SYS_ioctl: // With an argument, this is `tcdrain`, which only waits.
        return hold->syscall.call.argument[1] == TCSBRK && hold->syscall.call.argument[2] != 0;
    case SYS_splice:
        return is_socket(hold, 0) || is_socket(hold, 2);
    default:
        return false;
    }
}

void disturbance_repair(struct hold *hold)
{
    if (arch_returns_from_exec(&hold->context)) {
        if (privilege_was_withheld(hold->process) && !privilege_repeat_exec(hold))
            warning_add("process %d may run without its privileges, since it started while traced",
                        process_pid(hold->process));
        return;
    }
    if (hold->syscall.outcome != SYSCALL_RETURNED ||
        (hold->syscall.result != -EINTR && !transfer_may_be_short(&hold->syscall)) ||
        !arch_confirm_disturbed(hold->tid, &hold->context, hold->signal, &hold->syscall.call))
        return;
    struct thread_context repaired = hold->context;
    if (hold->syscall.result == -EINTR && may_run_again(hold)) {
        arch_restart_syscall(&repaired, &hold->syscall.call);
    } else if (hold->syscall.result == -EINTR) {
        hold->left_interrupted = !hold->signal && !hold->job_control;
        return;
    } else {
        enum transfer_fate fate = transfer_continue(hold, &repaired);
        hold->left_short = fate == TRANSFER_LEFT_SHORT;
        if (fate != TRANSFER_CONTINUED)
            return;
    }
    if (arch_write_context(hold->tid, &repaired))
        hold->context = repaired;
}

void disturbance_warn(const struct hold *hold)
{
    if (hold->left_interrupted || hold->left_short)
        warning_add("a call to `%s` in process %d may have %s, since its thread had to be stopped\n"
                    "see docs/effects.md",
                    syscall_name(&hold->syscall.call).text, process_pid(hold->process),
                    hold->left_short ? "returned short" : "failed with EINTR");
}
