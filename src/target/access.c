#include "target/access.h"

#include "target/procfs.h"

#include <fcntl.h>

bool access_explain_denial(pid_t pid, int errnum, struct error *err)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = procfs_read(AT_FDCWD, path, NULL);
    int tracer = status ? (int)procfs_number(status, "TracerPid", 10, 0) : 0;
    if (tracer)
        return fail(err, 0, "a thread can have one tracer; detach that one first",
                    "cannot attach to process %d: process %d is tracing it", pid, tracer);
    return fail(err, errnum, "run sampler as the target's user, or with CAP_SYS_PTRACE",
                "cannot attach to process %d", pid);
}
