#pragma once

#include "recording/recording.h"

#include <poll.h>

/**
 * Takes orders for profiles of one process, and knows nothing of HTTP. Orders of one mode share a
 * recording, which lasts only while one of them is open. CPU and wall orders take turns, in the
 * order of their coming, so that one tracer samples at a time. Use it from one thread.
 */
struct desk;

enum {
    DESK_MODES = PROFILE_HEAP + 1
};

/** The caller's, and in one place, from `desk_order` until it is delivered or cancelled. */
struct order {
    enum profile_kind mode;
    int64_t duration; // 0 for the heap since the hooks went in.
    /** Called once, perhaps within `desk_order`. `profile` is NULL if `err` says why. */
    void (*deliver)(struct order *order, const struct profile *profile, const struct error *err);

    // The desk's own.
    bool has_waited;
    int64_t due_at;
    struct profile *gathered;
};

/** Fails if the process cannot be profiled. With `keep_heap`, heap hooks go in now and stay. */
MUST_CHECK struct desk *desk_open(const struct recording_options *options, bool keep_heap,
                                  struct error *err);

void desk_order(struct desk *desk, struct order *order);
void desk_cancel(struct desk *desk, struct order *order);

/** Fills in DESK_MODES descriptors to poll, and returns when `desk_work` is due at the latest. */
int64_t desk_watch(const struct desk *desk, struct pollfd *sources);

/** Delivers what is due. Returns false once the process has ended. */
bool desk_work(struct desk *desk);

/** As `recording_suspend` and `recording_resume`. */
void desk_suspend(struct desk *desk);
void desk_resume(struct desk *desk);

/** Delivers what each order has so far, and frees the desk. False if the target was not left clean.
 */
MUST_CHECK bool desk_close(struct desk *desk);
