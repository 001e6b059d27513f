#pragma once

#include "recording/recording.h"
#include "target/process.h"

/**
 * Where a recording's samples come from: one kind for CPU and wall time, one for the heap.
 * Each embeds this struct first. The calls mean what their `recording_` namesakes do.
 */
struct source {
    void (*suspend)(struct source *source);
    void (*resume)(struct source *source);
    bool (*stop)(struct source *source, struct error *err); // Called once.
    /** Unnamed, with its period set. The recording adds times, labels and names. */
    struct profile *(*snapshot)(struct source *source, enum snapshot_window window);
    uint64_t (*sample_count)(struct source *source);
    void (*summarize)(struct source *source, const struct profile *last,
                      struct symbolizer *symbolizer, struct summary *summary);
    void (*destroy)(struct source *source);
    int64_t began_at; // When its duration began to count; 0 for when it was returned.
};

/*
 * A source keeps `options->duration` itself, calls `launch_release` when it is ready for a
 * launched command to `exec`, and adds 1 to the eventfd `ended_fd` when it ends by itself.
 */
MUST_CHECK struct source *time_source_start(struct process *process,
                                            const struct recording_options *options, int ended_fd,
                                            struct error *err);
MUST_CHECK struct source *heap_source_start(struct process *process,
                                            const struct recording_options *options, int ended_fd,
                                            struct error *err);
