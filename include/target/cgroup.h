#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stdint.h>

/** A control group, v1 or v2, with those above it that we can see: their limits bind it too. */
struct cgroup;

enum {
    CGROUP_OWN = -1,
    CGROUP_RESERVE = 16 << 20, // Room to leave for the target to grow, and to write the profile.
};

/** The counters only grow: the difference of two readings tells what happened in between. */
struct cgroup_throttling {
    double cpus; // The quota.
    int64_t periods, throttled_periods;
    int64_t throttled_time; // Summed over CPUs.
};

/**
 * The group of the process whose /proc/PID is open as `proc_directory`, or CGROUP_OWN. It can be
 * read after the process ends. Never NULL: a group that we cannot see has no limits.
 */
struct cgroup *cgroup_open(int proc_directory);

/** The same from the text of the process's `cgroup` file and of our own `mountinfo`. */
struct cgroup *cgroup_parse(const char *groups, const char *mounts);

/** Accepts NULL. */
void cgroup_close(struct cgroup *group);
DEFINE_GUARD(cgroup, cgroup_close)

/** Bytes that can still be used before the kernel kills something; INT64_MAX with no limit. */
int64_t cgroup_memory_room(const struct cgroup *group);

/** Whether this process can take `bytes` more and leave CGROUP_RESERVE. */
bool cgroup_can_spare(uint64_t bytes);

/** Reads the counters of the tightest CPU quota. False if there is none. */
MUST_CHECK bool cgroup_read_throttling(const struct cgroup *group,
                                       struct cgroup_throttling *throttling);
