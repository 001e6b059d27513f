#pragma once

#include "base/attributes.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Readers for the files of /proc. `directory` and `path` are as for openat(2). */

enum {
    TASK_NAME_SIZE = 16
};

/** A process's or thread's name: any bytes but NUL. */
struct task_name {
    char text[TASK_NAME_SIZE];
};

/** The fields of a `stat` file that we use. */
struct task_stat {
    struct task_name name;
    char state; // R, S, D, T, t, Z, X or I.
    pid_t parent;
    bool is_kernel_thread;
    bool is_kernel_worker; // A thread that the kernel added to the process, as io_uring does.
    bool forked_without_exec;
    bool is_exiting; // Or has exited, or is dumping core.
    int64_t cpu_time;
    int64_t kernel_time;       // The part of it in the kernel, going by the scheduler's ticks.
    int64_t children_cpu_time; // Of the descendants that it has waited for.
    int64_t start_time;        // On CLOCK_BOOTTIME, rounded down to a clock tick.
    int threads;
    int processor; // The one that it runs on, waits for, or last ran on.
    int64_t resident_bytes;
};

/** The fields of a `sched` file that we use. */
struct task_sched {
    int64_t last_ran;  // On its CPU's own clock; 0 if it has since been moved to another.
    uint64_t switches; // How often it has left a CPU.
};

/** Returns the whole file and a NUL, to g_free, or NULL with errno. `size` may be NULL. */
char *procfs_read(int directory, const char *path, size_t *size);

/** Like `procfs_read`, from an open file. */
char *procfs_read_descriptor(int fd, size_t *size);

MUST_CHECK bool procfs_parse_stat(const char *text, struct task_stat *stat);
MUST_CHECK bool procfs_read_stat(int directory, const char *path, struct task_stat *stat);
MUST_CHECK bool procfs_parse_sched(const char *text, struct task_sched *sched);

/** Returns the text after `key:` and its blanks in a file such as `status`, or NULL. */
const char *procfs_field(const char *text, const char *key);

/** Returns the number that begins such a field, or `absent`. */
int64_t procfs_number(const char *text, const char *key, int base, int64_t absent);

/** The value of `type`, such as AT_BASE, in the `size` bytes of an `auxv` file; or 0. */
uint64_t procfs_auxv_value(const void *auxv, size_t size, uint64_t type);

/** Strict mode, or any number of filters before Linux 5.9. It is more than every known count. */
#define UNCOUNTED_FILTERS INT64_MAX

/** How many seccomp filters the thread with this `status` has. */
int64_t procfs_count_filters(const char *status);

/** Returns the numeric entries of a folder such as `task`, as pid_t. Empty if it is gone. */
GArray *procfs_list_ids(int directory, const char *path);
