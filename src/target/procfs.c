#include "target/procfs.h"

#include "base/clock.h"
#include "base/descriptor.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

// From the kernel's include/linux/sched.h.
enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_FORKNOEXEC = 0x40,
    PF_SIGNALED = 0x400,
    PF_USER_WORKER = 0x4000,
    PF_KTHREAD = 0x200000
};

// Numbered as in proc(5).
enum stat_field {
    STAT_PPID = 4,
    STAT_FLAGS = 9,
    STAT_UTIME = 14,
    STAT_STIME,
    STAT_CUTIME,
    STAT_CSTIME,
    STAT_THREADS = 20,
    STAT_STARTTIME = 22,
    STAT_RSS = 24,
    STAT_PROCESSOR = 39,
};

char *procfs_read_descriptor(int fd, size_t *size)
{
    size_t capacity = 4096, length = 0;
    g_autofree char *text = g_malloc(capacity);
    for (ssize_t got; (got = read(fd, text + length, capacity - length - 1)) != 0;) {
        if (got < 0)
            return NULL;
        length += (size_t)got;
        if (length > capacity / 2)
            text = g_realloc(text, capacity *= 2);
    }
    text[length] = '\0';
    if (size)
        *size = length;
    return g_steal_pointer(&text);
}

char *procfs_read(int directory, const char *path, size_t *size)
{
    SCOPED(descriptor_close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : procfs_read_descriptor(fd, size);
}

/** No such thread is part of a process before Linux 5.12, and PF_IO_WORKER's bit once marked a
 * vCPU. */
static bool has_kernel_workers(void)
{
    struct utsname system;
    return uname(&system) != 0 || strverscmp(system.release, "5.12") >= 0;
}

bool procfs_parse_stat(const char *text, struct task_stat *stat)
{
    // The name may hold parentheses itself, but nothing after it does.
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || strnlen(close, 3) < 3)
        return false;
    int64_t field[STAT_PROCESSOR + 1];
    const char *cursor = close + 3;
    for (int index = STAT_PPID; index <= STAT_PROCESSOR; index++) {
        char *end;
        // Keeps the products below in range, whatever a sandbox's /proc makes up.
        field[index] = strtoll(cursor, &end, 10) & ((INT64_C(1) << 38) - 1);
        if (end == cursor)
            return false;
        cursor = end;
    }
    int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    *stat = (struct task_stat){
        .state = close[2],
        .parent = (pid_t)field[STAT_PPID],
        .is_kernel_thread = field[STAT_FLAGS] & PF_KTHREAD,
        .is_kernel_worker =
            (field[STAT_FLAGS] & (PF_IO_WORKER | PF_USER_WORKER)) && has_kernel_workers(),
        .forked_without_exec = field[STAT_FLAGS] & PF_FORKNOEXEC,
        .is_exiting = field[STAT_FLAGS] & (PF_EXITING | PF_SIGNALED),
        .cpu_time = (field[STAT_UTIME] + field[STAT_STIME]) * tick,
        .kernel_time = field[STAT_STIME] * tick,
        .children_cpu_time = (field[STAT_CUTIME] + field[STAT_CSTIME]) * tick,
        .start_time = field[STAT_STARTTIME] * tick,
        .threads = (int)field[STAT_THREADS],
        .processor = (int)(field[STAT_PROCESSOR] & INT_MAX),
        .resident_bytes = field[STAT_RSS] * getpagesize(),
    };
    memcpy(stat->name.text, open + 1, MIN((size_t)(close - open - 1), TASK_NAME_SIZE - 1));
    return true;
}

bool procfs_read_stat(int directory, const char *path, struct task_stat *stat)
{
    g_autofree char *text = procfs_read(directory, path, NULL);
    return text && procfs_parse_stat(text, stat);
}

/** The file begins with the thread's name, which is too short to pass for a padded key. */
static const char *sched_value(const char *text, const char *padded_key)
{
    const char *line = strstr(text, padded_key), *colon = line ? strchr(line, ':') : NULL;
    return colon && strchr(colon, '\n') ? colon + 1 : NULL;
}

bool procfs_parse_sched(const char *text, struct task_sched *sched)
{
    const char *ran = sched_value(text, "\nse.exec_start      ");
    const char *switches = sched_value(text, "\nnr_switches        ");
    if (!ran || !switches)
        return false;
    char *point;
    uint64_t milliseconds = strtoull(ran, &point, 10);
    if (*point != '.')
        return false;
    uint64_t nanoseconds = milliseconds * MILLISECOND + strtoull(point + 1, NULL, 10);
    *sched = (struct task_sched){(int64_t)(nanoseconds % (UINT64_C(1) << 62)),
                                 strtoull(switches, NULL, 10)};
    return true;
}

const char *procfs_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

int64_t procfs_number(const char *text, const char *key, int base, int64_t absent)
{
    const char *field = procfs_field(text, key);
    return field ? (int64_t)strtoull(field, NULL, base) : absent;
}

uint64_t procfs_auxv_value(const void *auxv, size_t size, uint64_t type)
{
    const Elf64_auxv_t *entry = auxv;
    for (size_t index = 0; index < size / sizeof *entry; index++) {
        if (entry[index].a_type == type)
            return entry[index].a_un.a_val;
    }
    return 0;
}

int64_t procfs_count_filters(const char *status)
{
    switch (procfs_number(status, "Seccomp", 10, SECCOMP_MODE_DISABLED)) {
    case SECCOMP_MODE_DISABLED:
        return 0;
    case SECCOMP_MODE_FILTER:
        return procfs_number(status, "Seccomp_filters", 10, UNCOUNTED_FILTERS);
    default:
        return UNCOUNTED_FILTERS;
    }
}

GArray *procfs_list_ids(int directory, const char *path)
{
    GArray *ids = g_array_new(false, false, sizeof(pid_t));
    SCOPED(descriptor_close) int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[16384];
    for (ssize_t size; fd >= 0 && (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            pid_t id = atoi(entry->d_name);
            if (id > 0)
                g_array_append_val(ids, id);
            offset += entry->d_reclen;
        }
    }
    return ids;
}
