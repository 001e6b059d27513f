#include "target/children.h"

#include "base/clock.h"
#include "target/peers.h"

#include <errno.h>
#include <glib.h>
#include <sys/wait.h>

// SIGCHLD is one flag for the whole process, and another of our threads may take it.
#define LONGEST_SLEEP (10 * MILLISECOND)

static GMutex lock;
static pid_t watched;
static int watched_status = -1;

void children_watch(pid_t pid)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    watched = pid;
}

/** Returns the id that was reaped, 0 if none has exited, or -1 if there is no such child. */
static pid_t reap(idtype_t type, pid_t id, int flags)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    // A tracer is told of stops whatever it asks for, so look before consuming.
    siginfo_t info = {0};
    if (waitid(type, (id_t)id, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | flags) != 0)
        return -1;
    if (info.si_pid == 0 || info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
        return 0;
    waitid(P_PID, (id_t)info.si_pid, &info, WEXITED | WNOHANG | __WALL);
    if (info.si_pid == watched && watched_status < 0)
        watched_status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    return info.si_pid;
}

bool children_reap(pid_t tid)
{
    return reap(P_PID, tid, 0) != 0;
}

void children_consume_stop(pid_t tid)
{
    waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
}

void children_reap_all(void)
{
    while (reap(P_ALL, 0, __WNOTHREAD) > 0) {
    }
}

int children_watched_status(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    return watched_status;
}

void children_await_change(int64_t longest)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec timeout = clock_timespec(MIN(longest, LONGEST_SLEEP));
    siginfo_t info;
    // The kernel's own codes are positive. What a peer passed on is not passed on again.
    if (sigtimedwait(&child, &info, &timeout) > 0 && info.si_code > 0)
        peers_wake();
}
