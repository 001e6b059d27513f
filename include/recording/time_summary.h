#pragma once

#include "capture/events.h"
#include "recording/recording.h"

/** Adds how a CPU or wall recording went. */
void time_summary_add(struct summary *summary, const struct recording_options *options,
                      const struct capture_stats *stats);

/** Warns that a CPU profile is empty, and says where else to look. */
void time_summary_warn_idle(struct process *process, const struct recording_options *options,
                            int64_t children_cpu_at_start);
