#pragma once

#include "recording/recording.h"
#include "target/cgroup.h"
#include "target/process.h"

/** What a CPU quota did to the target while it was recorded. It starts as zeros. */
struct throttling {
    struct cgroup *group; // NULL if there is no quota, and after the end.
    struct cgroup_throttling first, last;
};

void throttling_begin(struct throttling *throttling, struct process *process);

/** Takes the last reading and frees the rest. A second call does nothing. */
void throttling_end(struct throttling *throttling);

/** Adds the figures if there is a quota, and warns if it held the target back much. */
void throttling_summarize(struct throttling *throttling, struct summary *summary);
