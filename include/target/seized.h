#pragma once

#include "target/process.h"

/**
 * The threads that a tracer has seized and not yet seen stop.
 *
 * A thread that exits while traced stays a zombie until we reap it. A sibling's `exec` waits for
 * that, and meanwhile holds a lock that our next seize waits for. So this set has a thread of its
 * own that reaps when the tracer is elsewhere.
 */
struct seized_set;

struct seized {
    pid_t tid;
    struct process *process; // A reference, which passes to whoever takes the entry.
    void *owner;
    bool abandoned;
    bool overdue;
};

struct seized_set *seized_set_create(void);
void seized_set_destroy(struct seized_set *set);

void seized_add(struct seized_set *set, const struct seized *thread);
unsigned seized_count(struct seized_set *set);
void seized_abandon(struct seized_set *set, pid_t tid);

/** For a thread that has stopped, and stays held while others are seized. It is reaped likewise. */
void seized_keep(struct seized_set *set, pid_t tid);

/** Visits the threads that were already awaited at the previous call. */
void seized_visit_overdue(struct seized_set *set, void (*visit)(const struct seized *));

/** Takes the entry of the thread that reports as `tid`, which `exec` may have changed. */
MUST_CHECK bool seized_take(struct seized_set *set, pid_t tid, struct seized *thread);

/** Takes the entry of a thread that was reaped in the background. */
MUST_CHECK bool seized_take_reaped(struct seized_set *set, struct seized *thread);

/** Reaps in the background until the set is empty. Call it before anything that may block. */
void seized_reap_meanwhile(struct seized_set *set);
