#include "target/process.h"

#include "base/descriptor.h"
#include "base/seccomp.h"
#include "target/access.h"
#include "target/procfs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/uio.h>

// While another thread's `exec` replaces the first thread, a look at /proc can begin at the old one
// and find it gone. The next look finds the new one, unless another `exec` has come by then.
enum {
    LOOKS = 3,
    MOST_LOOKS = 32 // At a process that shows by other means that it is there.
};

struct process {
    pid_t pid;
    int directory;
    atomic_bool vm_calls_denied; // Some seccomp profiles deny process_vm_readv and its twin.
    GRWLock memory_lock;         // Written to replace `memory`, read to use it.
    int memory;
    _Atomic uint64_t stub_address[PROCESS_STUBS];
};

static bool has_exited(const struct task_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

/** After a look that found nothing. An `exec` does not mislead `kill`; a reused PID costs looks. */
static bool may_look_again(const struct process *process, int looks)
{
    int errnum = errno;
    bool again = looks < MOST_LOOKS && (kill(process->pid, 0) == 0 || errno != ESRCH);
    errno = errnum;
    return again;
}

static bool is_32_bit(struct process *process)
{
    SCOPED(descriptor_close) int program = process_open_file(process, "exe", O_RDONLY);
    unsigned char ident[EI_NIDENT];
    return program >= 0 && read(program, ident, sizeof ident) == sizeof ident &&
           ident[EI_CLASS] == ELFCLASS32;
}

static bool check_can_profile(struct process *process, struct error *err)
{
    pid_t pid = process->pid;
    struct task_stat stat;
    g_autofree char *status = procfs_read(process->directory, "status", NULL);
    for (int look = 1; !status && may_look_again(process, look); look++)
        status = procfs_read(process->directory, "status", NULL);
    if (!status && (errno == EACCES || errno == EPERM))
        return access_explain_denial(pid, errno, err);
    if (!status || !process_read_stat(process, &stat))
        return access_explain_absence(pid, err);

    pid_t leader = (pid_t)procfs_number(status, "Tgid", 10, pid);
    if (leader != pid) {
        g_autofree char *remedy =
            g_strdup_printf("give the PID %d; -t tells its threads apart", leader);
        return fail(err, 0, remedy, "%d is a thread of process %d, not a process", pid, leader);
    }
    if (pid == getpid())
        return fail(err, 0, "give the PID of another process", "process %d is this sampler", pid);
    if (stat.is_kernel_thread)
        return fail(err, 0, "ptrace cannot see into the kernel; use perf for that",
                    "process %d is a kernel thread", pid);
    if (has_exited(&stat) && stat.threads <= 1)
        return fail(err, ESRCH,
                    "it has exited, and its parent has not yet waited for it; `sampler run` "
                    "profiles a command from its start",
                    "process %d is a zombie", pid);

    // Opening `mem` passes the same checks as an attach, and the target does not notice.
    process->memory = process_open_file(process, "mem", O_RDONLY);
    if (process->memory < 0) {
        int errnum = errno;
        return process_is_alive(process) && errnum != ESRCH
                   ? access_explain_denial(pid, errnum, err)
                   : access_explain_absence(pid, err);
    }
    if (is_32_bit(process))
        return fail(err, ENOEXEC, "sampler reads 64-bit programs only; profile a 64-bit build",
                    "process %d is a 32-bit program", pid);
    return true;
}

struct process *process_open(pid_t pid, struct error *err)
{
    static atomic_bool proc_is_ours;
    if (!proc_is_ours && !access_check_proc(err))
        return NULL;
    proc_is_ours = true;
    SCOPED(process_guard) struct process *process = g_atomic_rc_box_new0(struct process);
    g_rw_lock_init(&process->memory_lock);
    process->pid = pid;
    process->memory = -1;
    process->vm_calls_denied = !seccomp_allows(FILTERED_PROCESS_VM);
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    process->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process->directory >= 0)
        return check_can_profile(process, err) ? g_steal_pointer(&process) : NULL;

    if (errno != ENOENT)
        fail(err, errno, NULL, "cannot open %s", path);
    else
        access_explain_absence(pid, err);
    return NULL;
}

struct process *process_ref(struct process *process)
{
    return g_atomic_rc_box_acquire(process);
}

static void process_clear(void *data)
{
    struct process *process = data;
    descriptor_close(&process->directory);
    descriptor_close(&process->memory);
    g_rw_lock_clear(&process->memory_lock);
}

void process_unref(struct process *process)
{
    if (process)
        g_atomic_rc_box_release_full(process, process_clear);
}

pid_t process_pid(const struct process *process)
{
    return process->pid;
}

int process_directory(const struct process *process)
{
    return process->directory;
}

_Atomic uint64_t *process_stub_addresses(struct process *process)
{
    return process->stub_address;
}

bool process_read_stat(struct process *process, struct task_stat *stat)
{
    for (int look = 1;; look++) {
        bool found = procfs_read_stat(process->directory, "stat", stat);
        if ((found && stat->threads > 0) || !may_look_again(process, look))
            return found;
    }
}

bool process_read_thread_stat(struct process *process, pid_t tid, struct task_stat *stat)
{
    g_autofree char *path = g_strdup_printf("task/%d/stat", tid);
    return procfs_read_stat(process->directory, path, stat);
}

GArray *process_list_threads(struct process *process)
{
    for (int look = 1;; look++) {
        g_autoptr(GArray) tids = procfs_list_ids(process->directory, "task");
        if (tids->len > 0 || !may_look_again(process, look))
            return g_steal_pointer(&tids);
    }
}

bool process_is_alive(struct process *process)
{
    struct task_stat stat;
    return process_read_stat(process, &stat) && !(has_exited(&stat) && stat.threads <= 1);
}

/** A thread drops its link to the program when it lets go of the process's memory. */
static bool has_memory(int directory, const char *exe_link)
{
    char first;
    return readlinkat(directory, exe_link, &first, 1) >= 0 || (errno != ENOENT && errno != ESRCH);
}

/** Returns the id of a thread that has the process's memory, the first if it can; or 0. */
static pid_t find_live_thread(struct process *process)
{
    for (int look = 0; look < LOOKS || (look < MOST_LOOKS && process_is_alive(process)); look++) {
        if (has_memory(process->directory, "exe"))
            return process->pid;
        g_autoptr(GArray) tids = procfs_list_ids(process->directory, "task");
        for (unsigned index = 0; index < tids->len; index++) {
            pid_t tid = g_array_index(tids, pid_t, index);
            g_autofree char *exe_link = g_strdup_printf("task/%d/exe", tid);
            // An exited first thread's files belong to root, so others are denied even the link.
            if (tid != process->pid && has_memory(process->directory, exe_link))
                return tid;
        }
    }
    return 0;
}

bool process_is_ending(struct process *process)
{
    return !find_live_thread(process);
}

int process_open_file(struct process *process, const char *name, int flags)
{
    for (int look = 1;; look++) {
        pid_t tid = find_live_thread(process);
        if (!tid) {
            errno = ESRCH;
            return -1;
        }
        g_autofree char *path =
            tid == process->pid ? NULL : g_strdup_printf("task/%d/%s", tid, name);
        int fd = openat(process->directory, path ?: name, flags | O_CLOEXEC);
        if (fd >= 0 || (errno != ENOENT && errno != ESRCH) || look == LOOKS)
            return fd;
    }
}

char *process_read_file(struct process *process, const char *name, size_t *size)
{
    SCOPED(descriptor_close) int fd = process_open_file(process, name, O_RDONLY);
    return fd < 0 ? NULL : procfs_read_descriptor(fd, size);
}

uint64_t process_auxv_value(struct process *process, uint64_t type)
{
    size_t size = 0;
    g_autofree char *auxv = process_read_file(process, "auxv", &size);
    return auxv ? procfs_auxv_value(auxv, size, type) : 0;
}

bool process_ignores(struct process *process, int signal)
{
    g_autofree char *status = process_read_file(process, "status", NULL);
    bool by_default =
        signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
    return status && ((uint64_t)procfs_number(status, "SigIgn", 16, 0) >> (signal - 1) & 1 ||
                      (by_default &&
                       !((uint64_t)procfs_number(status, "SigCgt", 16, 0) >> (signal - 1) & 1)));
}

static ssize_t read_memory_file(struct process *process, uint64_t address, void *buffer,
                                size_t size)
{
    g_rw_lock_reader_lock(&process->memory_lock);
    ssize_t got = pread(process->memory, buffer, size, (off_t)address);
    g_rw_lock_reader_unlock(&process->memory_lock);
    return got;
}

void process_reopen_memory(struct process *process)
{
    int reopened = process_open_file(process, "mem", O_RDONLY);
    if (reopened < 0)
        return;
    g_rw_lock_writer_lock(&process->memory_lock);
    descriptor_close(&process->memory);
    process->memory = reopened;
    g_rw_lock_writer_unlock(&process->memory_lock);
}

size_t process_read(struct process *process, uint64_t address, void *buffer, size_t size)
{
    ssize_t got = read_memory_file(process, address, buffer, size);
    // A gap is an error; end of file means that `exec` or exit replaced the memory we opened.
    if (got == 0 && size > 0) {
        process_reopen_memory(process);
        got = read_memory_file(process, address, buffer, size);
    }
    return got > 0 ? (size_t)got : 0;
}

/** Returns whether the call that just failed was barred, and if so remembers it. */
static bool note_denial(struct process *process)
{
    if (errno != EPERM && errno != ENOSYS && errno != EACCES)
        return false;
    process->vm_calls_denied = true;
    return true;
}

size_t process_read_through(struct process *process, pid_t tid, uint64_t address, void *buffer,
                            size_t size)
{
    if (!process->vm_calls_denied) {
        struct iovec local = {buffer, size}, remote = {(void *)address, size};
        ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
        if (got >= 0 || !note_denial(process))
            return got > 0 ? (size_t)got : 0;
    }
    return process_read(process, address, buffer, size);
}

bool process_write_through(struct process *process, pid_t tid, uint64_t address, const void *bytes,
                           size_t size)
{
    if (!process->vm_calls_denied) {
        struct iovec local = {(void *)(uintptr_t)bytes, size}, remote = {(void *)address, size};
        ssize_t written = process_vm_writev(tid, &local, 1, &remote, 1, 0);
        if (written >= 0 || !note_denial(process))
            return written == (ssize_t)size;
    }
    SCOPED(descriptor_close) int memory = process_open_file(process, "mem", O_WRONLY);
    return memory >= 0 && pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
