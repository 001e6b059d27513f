#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

#include <sys/types.h>

/**
 * A profile being taken, on threads of its own: what `attach`, `run`, `top` and `serve` share.
 * Call `signals_take_over` first. Use it from one thread at a time.
 */
struct recording;

struct recording_options {
    pid_t pid;
    enum profile_kind mode;
    double rate;         // In hertz.
    double max_overhead; // The share of a thread's time that pauses may take, from 0 to 1.
    int64_t duration;    // Or NEVER.
    bool subprocesses;
    // Set when `pid` is our child and waits to `exec`. See `recording/launch.h`.
    struct launch *launch;
    int64_t sample_bytes; // Heap: the mean bytes between samples, or 0 to choose.
    bool trust_seccomp;
    char **labels; // `KEY=VALUE`, NULL-terminated, or NULL. Borrowed.
    struct symbolizer_options naming;
};

/** The defaults of the command line. */
struct recording_options recording_default_options(void);

/** One figure of the summary. */
struct figure {
    const char *key; // Static; its name in the JSON of `--stats`.
    double value;
};

/** What a recording reports about itself. */
struct summary {
    GArray *figures;  // Of struct figure.
    GPtrArray *lines; // The same, and any findings, as owned lines for people.
};

struct summary *summary_create(void);
void summary_add_figure(struct summary *summary, const char *key, double value);
PRINTF_LIKE(2, 3) void summary_add_line(struct summary *summary, const char *format, ...);

/** Accepts NULL. */
void summary_destroy(struct summary *summary);
DEFINE_GUARD(summary, summary_destroy)

/** Starts sampling. On failure the target is as it was. */
MUST_CHECK struct recording *recording_start(const struct recording_options *options,
                                             struct error *err);

/** Becomes readable when sampling has ended by itself: the time is up, or the target is gone. */
int recording_ended_fd(const struct recording *recording);

/** Lets go of every thread until `recording_resume`, so that the sampler may be stopped. */
void recording_suspend(struct recording *recording);
void recording_resume(struct recording *recording);

/** Ends sampling and leaves the target. Returns false if sampling had to end early. */
MUST_CHECK bool recording_stop(struct recording *recording, struct error *err);

enum snapshot_window {
    SNAPSHOT_KEEP,    // The next snapshot covers this one's time too.
    SNAPSHOT_RESTART, // The next CPU or wall snapshot begins here. Heap counts from the attach.
};

/** Returns what was gathered, named, for the caller to destroy. Also works after the stop. */
struct profile *recording_snapshot(struct recording *recording, enum snapshot_window window);

/** The number of samples taken so far. Cheap. */
uint64_t recording_sample_count(struct recording *recording);

/** Describes the run, and warns of what `last`, the latest snapshot, lacks. */
struct summary *recording_summarize(struct recording *recording, const struct profile *last);

/** Stops first if need be. Accepts NULL. */
void recording_destroy(struct recording *recording);
DEFINE_GUARD(recording, recording_destroy)
