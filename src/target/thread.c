#include "target/thread.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static const char *const FILE_NAMES[THREAD_FILES] = {"schedstat", "syscall",  "stat",
                                                     "comm",      "children", "sched"};

// Each open file pins about 6 KB of kernel memory, which counts against a container's limit.
enum {
    MOST_KEPT_OPEN = 2048
};

static atomic_int kept_open;

static bool may_keep_open(void)
{
    static atomic_int most;
    struct rlimit limit;
    if (!most && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        most = (int)MIN(limit.rlim_cur / 2, MOST_KEPT_OPEN);
    return kept_open < most;
}

/** Reads from `offset` and ends the text with a NUL. Returns its length, or -1 with errno. */
static ssize_t read_file(struct thread_probe *probe, enum thread_file file, off_t offset,
                         char *text, size_t capacity)
{
    SCOPED(descriptor_close) int transient = -1;
    int fd = probe->fd[file];
    if (fd < 0) {
        char path[48];
        g_snprintf(path, sizeof path, "task/%d/%s", probe->tid, FILE_NAMES[file]);
        fd = openat(process_directory(probe->process), path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return -1;
        bool keep = may_keep_open();
        kept_open += keep;
        *(keep ? &probe->fd[file] : &transient) = fd;
    }
    ssize_t length = pread(fd, text, capacity - 1, offset);
    text[MAX(length, 0)] = '\0';
    return length;
}

struct thread_features thread_detect_features(struct process *process)
{
    struct thread_probe probe =
        thread_probe_make(process, process_pid(process), (struct thread_features){0});
    char text[256];
    struct thread_features features = {
        // A kernel that has the file, but has its counters turned off, prints zeros.
        .schedstat = read_file(&probe, THREAD_SCHEDSTAT, 0, text, sizeof text) > 0 &&
                     strcmp(text, "0 0 0\n") != 0,
        .syscall = read_file(&probe, THREAD_SYSCALL, 0, text, sizeof text) >= 0 ? *text != '\0'
                                                                                : errno != ENOENT,
        .children = read_file(&probe, THREAD_CHILDREN, 0, text, sizeof text) >= 0,
        .sched = read_file(&probe, THREAD_SCHED, 0, text, sizeof text) > 0,
    };
    thread_probe_close(&probe, false);
    // The files of a process that has just gone say nothing about the kernel.
    return process_is_alive(process) ? features : (struct thread_features){true, true, true, true};
}

struct thread_probe thread_probe_make(struct process *process, pid_t tid,
                                      struct thread_features features)
{
    return (struct thread_probe){process, tid, features, {-1, -1, -1, -1, -1, -1}};
}

void thread_probe_close(struct thread_probe *probe, bool keep_times)
{
    for (int file = keep_times ? THREAD_SCHEDSTAT + 1 : 0; file < THREAD_FILES; file++) {
        kept_open -= probe->fd[file] >= 0;
        descriptor_close(&probe->fd[file]);
    }
}

bool thread_read_stat(struct thread_probe *probe, struct task_stat *stat)
{
    char text[1024];
    return read_file(probe, THREAD_STAT, 0, text, sizeof text) > 0 && procfs_parse_stat(text, stat);
}

bool thread_read_sched(struct thread_probe *probe, struct task_sched *sched)
{
    char text[4096];
    return read_file(probe, THREAD_SCHED, 0, text, sizeof text) > 0 &&
           procfs_parse_sched(text, sched);
}

bool thread_read_times(struct thread_probe *probe, struct thread_times *times)
{
    if (!probe->features.schedstat) {
        struct task_stat stat;
        if (!thread_read_stat(probe, &stat))
            return false;
        *times = (struct thread_times){.cpu = stat.cpu_time};
        return true;
    }
    char text[80], *cursor = text;
    if (read_file(probe, THREAD_SCHEDSTAT, 0, text, sizeof text) <= 0)
        return false;
    times->cpu = strtoll(cursor, &cursor, 10);
    times->delay = strtoll(cursor, &cursor, 10);
    times->runs = strtoull(cursor, &cursor, 10);
    return true;
}

bool thread_read_name(struct thread_probe *probe, struct task_name *name)
{
    char text[TASK_NAME_SIZE + 1];
    ssize_t length = read_file(probe, THREAD_COMM, 0, text, sizeof text);
    if (length <= 0)
        return false;
    *name = (struct task_name){0};
    memcpy(name->text, text, (size_t)length - 1); // Without the newline.
    return true;
}

/** The text is the call's number, its arguments unless the number is negative, sp and pc. */
static enum thread_position parse_position(char *text, struct thread_block *block)
{
    if (g_str_has_prefix(text, "running"))
        return THREAD_RUNNING;
    block->call.number = strtol(text, &text, 10);
    for (int index = 0; block->call.number >= 0 && index < SYSCALL_ARGUMENTS; index++)
        block->call.argument[index] = strtoull(text, &text, 16);
    regs_set(&block->regs, ARCH_REG_SP, strtoull(text, &text, 16));
    regs_set(&block->regs, ARCH_REG_PC, strtoull(text, &text, 16));
    return THREAD_BLOCKED;
}

static enum thread_position read_position(struct thread_probe *probe, struct thread_block *block)
{
    *block = (struct thread_block){.call.number = -1};
    int errnum = 0;
    if (probe->features.syscall) {
        char text[256];
        if (read_file(probe, THREAD_SYSCALL, 0, text, sizeof text) <= 0)
            errnum = errno;
        else if (parse_position(text, block) == THREAD_RUNNING)
            return THREAD_RUNNING;
        else if (block->call.number >= 0 && block->call.number != SYS_exit &&
                 block->call.number != SYS_exit_group)
            return THREAD_BLOCKED;
    }
    // An exiting thread's files pass to root, which looks like a denial.
    struct task_stat stat;
    if (!thread_read_stat(probe, &stat) || stat.is_exiting)
        return THREAD_EXITING;
    errno = errnum;
    if (errnum)
        return THREAD_DENIED;
    return stat.state == 'R' ? THREAD_RUNNING : THREAD_BLOCKED;
}

enum thread_position thread_read_position(struct thread_probe *probe, struct thread_block *block)
{
    // An interrupt would cut a core dump short, and only `stat` tells one from other work. For a
    // thread that keeps running, that file is also all that we need.
    enum thread_position position =
        probe->was_running ? THREAD_RUNNING : read_position(probe, block);
    if (position == THREAD_RUNNING) {
        if (!thread_read_stat(probe, &probe->stat) || probe->stat.is_exiting)
            position = THREAD_EXITING;
        else if (probe->stat.state != 'R')
            position = read_position(probe, block);
    }
    probe->was_running = position == THREAD_RUNNING;
    return position;
}

void thread_read_children(struct thread_probe *probe, GArray *pids)
{
    char text[4096];
    ssize_t length;
    pid_t pid = 0;
    for (off_t offset = 0;
         (length = read_file(probe, THREAD_CHILDREN, offset, text, sizeof text)) > 0;
         offset += length) {
        for (const char *digit = text; *digit; digit++) {
            if (g_ascii_isdigit(*digit)) {
                pid = pid * 10 + (*digit - '0');
            } else if (pid) {
                g_array_append_val(pids, pid);
                pid = 0;
            }
        }
    }
}
