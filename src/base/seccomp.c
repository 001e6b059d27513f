#include "base/seccomp.h"

#include <errno.h>
#include <glib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/** The kernel's own answer to these arguments is known, so any other is a filter's. */
static bool reaches_kernel(enum filtered_call call)
{
    if (call == FILTERED_PTRACE)
        return syscall(SYS_ptrace, PTRACE_INTERRUPT, 0, 0, 0) < 0 && errno == ESRCH;
    if (call == FILTERED_SCHED_SETATTR)
        return syscall(SYS_sched_setattr, 0, 0, 0) < 0 && errno == EINVAL;
    if (call == FILTERED_ROBUST_LIST)
        return syscall(SYS_get_robust_list, -1, 0, 0) < 0 && errno == ESRCH;
    return syscall(SYS_process_vm_readv, 0, 0, 0, 0, 0, 0) == 0 &&
           syscall(SYS_process_vm_writev, 0, 0, 0, 0, 0, 0) == 0;
}

static bool try_call(enum filtered_call call)
{
    // With no exit signal, the child is seen by no wait but this one.
    long child = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 0 ? -1 : syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child < 0)
        return reaches_kernel(call);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); // No core file.
        syscall(SYS_exit, !reaches_kernel(call));
    }
    int status;
    return TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, __WALL)) != child || status == 0;
}

bool seccomp_allows(enum filtered_call call)
{
    static gsize outcome[FILTERED_CALLS];
    if (g_once_init_enter(&outcome[call]))
        g_once_init_leave(&outcome[call], 1 + (gsize)try_call(call));
    return outcome[call] == 2;
}
