#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * The limits of a control group, v1 or v2, counting those of the groups above it that we can see.
 * `proc_directory` is an open /proc/PID, or CGROUP_OWN for this process.
 */

enum {
    CGROUP_OWN = -1
};

/** Bytes that can still be used before the kernel kills something; INT64_MAX with no limit. */
int64_t cgroup_memory_room(int proc_directory);

/** The counters only grow: the difference of two readings tells what happened in between. */
struct cgroup_throttling {
    double cpus; // The quota.
    int64_t periods, throttled_periods;
    int64_t throttled_time; // Summed over CPUs.
};

/** Reads the counters of the tightest CPU quota. False if there is none. */
MUST_CHECK bool cgroup_read_throttling(int proc_directory, struct cgroup_throttling *throttling);

/**
 * Returns the folders of a group and of those above it, innermost first, for g_strfreev. The texts
 * are the process's `cgroup` file and our own `mountinfo`.
 */
char **cgroup_folders(const char *groups, const char *mounts, const char *controller);
