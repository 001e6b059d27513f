#include "target/peers.h"

#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

static GMutex lock;
static GSList *peers; // Thread ids.

void peers_join(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    peers = g_slist_prepend(peers, GINT_TO_POINTER(gettid()));
}

void peers_leave(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    peers = g_slist_remove(peers, GINT_TO_POINTER(gettid()));
}

static bool has_company(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    return peers && peers->next;
}

static bool is_held_by_peer(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
    g_autofree char *status = procfs_read(AT_FDCWD, path, NULL);
    pid_t tracer = status ? (pid_t)procfs_number(status, "TracerPid", 10, 0) : 0;
    return tracer && tgkill(getpid(), tracer, 0) == 0;
}

bool peers_seize(pid_t tid)
{
    // The peer may let go between our refusal and our look at who has the thread.
    enum {
        TRIES = 3
    };
    for (int try = 1; ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACEEXEC) != 0; try++) {
        int errnum = errno;
        // Even alone we may have it already, if `exec` gave this id to a thread that we had seized.
        if (errnum == EPERM && is_held_by_peer(tid))
            errnum = EBUSY;
        else if (errnum == EPERM && has_company() && try < TRIES)
            continue;
        errno = errnum;
        return false;
    }
    return true;
}

void peers_wake(void)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    for (const GSList *peer = peers; peer; peer = peer->next) {
        if (GPOINTER_TO_INT(peer->data) != gettid())
            tgkill(getpid(), GPOINTER_TO_INT(peer->data), SIGCHLD);
    }
}
