#include "target/inject_guard.h"

#include "arch/call_stub.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEEDED_CALLS                                                                               \
    "mmap, mprotect, madvise, munlock, rt_sigprocmask, rt_sigreturn and restart_syscall"

enum {
    DEEPEST_ANCESTRY = 256
};

static char *read_status(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    return procfs_read(AT_FDCWD, path, NULL);
}

/**
 * The oldest ancestor of `pid`, or `pid` itself, that has all of its `count` filters; or 0. A
 * process's filters are those of its parent at the time, and any that it added.
 */
static pid_t filter_origin(pid_t pid, int64_t count)
{
    pid_t origin = 0;
    for (int depth = 0; depth < DEEPEST_ANCESTRY; depth++) {
        // A process that was started in a container from outside it has no parent there, and the
        // same filter as the container's first process.
        g_autofree char *status = read_status(pid ? pid : 1);
        if (!status || procfs_count_filters(status) != count || origin == 1)
            break;
        origin = pid ? pid : 1;
        pid = (pid_t)procfs_number(status, "PPid", 10, 0);
    }
    return origin;
}

static bool is_shared_with_us(pid_t pid, int64_t count)
{
    pid_t origin = count == UNCOUNTED_FILTERS ? 0 : filter_origin(pid, count);
    return origin && origin == filter_origin(getpid(), count);
}

static void do_nothing(int signal G_GNUC_UNUSED)
{
}

/** The calls with which the stub ends. The first makes sure that the second has nothing to do. */
static void end_like_the_stub(void)
{
    signal(SIGUSR1, do_nothing);
    kill(getpid(), SIGUSR1); // For rt_sigreturn.
    if (syscall(SYS_restart_syscall) != -1 || errno != EINTR)
        _exit(1);
}

static void make_calls(enum inject_clearance level)
{
    uint64_t mask = 0, size = (uint64_t)getpagesize();
    long page = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    // A filter that answers with an error does no harm; the real call then reports it.
    syscall(SYS_mmap, page, size, PROT_READ | PROT_EXEC,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    syscall(SYS_munlock, page, size);
    syscall(SYS_mprotect, page, size, PROT_READ | PROT_WRITE);
    syscall(SYS_madvise, page, size, MADV_WIPEONFORK);
    syscall(SYS_madvise, page, size, MADV_NOHUGEPAGE);
    syscall(SYS_madvise, page, size, MADV_DONTNEED);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    end_like_the_stub();
    if (level >= INJECT_SOCKET_WAITS) {
        syscall(SYS_getsockopt, -1, SOL_SOCKET, SO_RCVTIMEO, NULL, NULL);
        syscall(SYS_getsockopt, -1, SOL_SOCKET, SO_SNDTIMEO, NULL, NULL);
        syscall(SYS_ppoll, &(struct pollfd){-1}, 1, &(struct timespec){0}, NULL, 0);
    }
    struct iovec local = {&mask, sizeof mask}, remote = {&size, sizeof size};
    if (level == INJECT_SELF_READS &&
        syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1, &remote, 1, 0) < 0)
        _exit(1);
}

static bool survives(enum inject_clearance level)
{
    // With no exit signal, the child is seen by no wait but this one.
    long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        make_calls(level);
        syscall(SYS_exit, 0);
    }
    int status;
    return child > 0 && waitpid((pid_t)child, &status, __WALL) == child && status == 0;
}

static enum inject_clearance rehearse(void)
{
    static gsize outcome;
    if (g_once_init_enter(&outcome)) {
        enum inject_clearance level = INJECT_SELF_READS;
        while (level != INJECT_REFUSED && !survives(level))
            level--;
        g_once_init_leave(&outcome, level + 1);
    }
    return (enum inject_clearance)(outcome - 1);
}

static enum inject_clearance judge_filter(pid_t pid, int64_t count, bool trust, struct error *err)
{
    if (count == 0)
        return INJECT_SELF_READS;
    bool shared = is_shared_with_us(pid, count);
    enum inject_clearance clearance = shared ? rehearse() : INJECT_REFUSED;
    if (shared && !clearance)
        fail(err, 0, "allow " NEEDED_CALLS " in the filter",
             "the seccomp filter of process %d would kill it for the calls that we need", pid);
    else if (!shared && trust)
        clearance = INJECT_MEMORY_CALLS;
    else if (!shared)
        fail(err, 0,
             "run the sampler under the same filter, such as inside the container; or pass "
             "--trust-seccomp if it allows " NEEDED_CALLS,
             "process %d has a seccomp filter, which might kill it for an injected call", pid);
    return clearance;
}

enum inject_clearance inject_guard(struct process *process, bool trust_seccomp, struct error *err)
{
    pid_t pid = process_pid(process);
    int64_t most_filters = 0;
    g_autoptr(GArray) tids = process_list_threads(process);
    for (unsigned index = 0; index < tids->len; index++) {
        g_autofree char *path =
            g_strdup_printf("task/%d/status", g_array_index(tids, pid_t, index));
        g_autofree char *status = procfs_read(process_directory(process), path, NULL);
        const char *state = status ? procfs_field(status, "State") : NULL;
        if (!state)
            continue;
        if (*state == 'T') {
            fail(err, 0, "continue it with `kill -CONT`: it has to run to make calls",
                 "process %d is stopped", pid);
            return INJECT_REFUSED;
        }
        if (arch_has_shadow_stack(status)) {
            fail(err, 0, "start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
                 "process %d has a shadow stack, which an injected call would break", pid);
            return INJECT_REFUSED;
        }
        int64_t count = procfs_count_filters(status);
        most_filters = MAX(most_filters, count);
    }
    return judge_filter(pid, most_filters, trust_seccomp, err);
}
