#include "target/access.h"

#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>

static pid_t tracer_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = procfs_read(AT_FDCWD, path, NULL);
    return status ? (pid_t)procfs_number(status, "TracerPid", 10, 0) : 0;
}

bool access_check_can_trace(pid_t pid, struct error *err)
{
    // Any request about a process that we do not trace gives ESRCH, unless a filter stops it.
    if (ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) != 0 && errno != ESRCH)
        return access_explain_denial(pid, errno, err);
    // Another sampler traces it for moments only.
    enum {
        TRIES = 5,
        MICROSECONDS_APART = 3000
    };
    for (int try = 0; try < TRIES; try++) {
        if (!tracer_of(pid))
            return true;
        g_usleep(MICROSECONDS_APART);
    }
    return access_explain_denial(pid, EPERM, err);
}

bool access_explain_denial(pid_t pid, int errnum, struct error *err)
{
    pid_t tracer = tracer_of(pid);
    if (tracer)
        return fail(err, 0, "a thread can have one tracer; detach that one first",
                    "cannot attach to process %d: process %d is tracing it", pid, tracer);
    return fail(err, errnum, "run sampler as the target's user, or with CAP_SYS_PTRACE",
                "cannot attach to process %d", pid);
}
