#pragma once

#include "heap/runtime.h"
#include "heap/session.h"
#include "heap/thread_names.h"
#include "recording/heap_books.h"

/** A program's memory at one time, without the agent's. */
struct heap_reading {
    struct resident_memory resident;
    struct heap_totals totals;
};

/** What is known of one program's heap as a whole. It outlasts the program. */
struct heap_findings {
    pid_t pid;
    struct task_name name;
    const struct runtime_heap *runtime; // Or NULL.
    struct heap_reading first, last;
    char no_totals[512]; // Why a reading has none; empty if there was no reading.
    double attributed;   // Bytes in use.
    uint64_t samples;
    struct ring_losses losses;
    int64_t longest_pause, agent_bytes;
};

/** One program whose heap is being sampled into the books. */
struct heap_subject {
    struct process *process;
    struct heap_books *books;
    struct heap_session *session;
    struct heap_ledger *ledger;
    struct thread_names *threads;
    struct heap_findings findings;
    int64_t measured_at;
    bool is_spoilt; // The agent's data was overwritten, so only the detach is left to do.
};

/** With a follower's injector, the program is new, and its allocator holds nothing. */
MUST_CHECK struct heap_subject *heap_subject_attach(struct heap_books *books,
                                                    const struct heap_options *options,
                                                    const struct injector *injector,
                                                    struct error *err);

/** For a child that has just been forked. NULL if it needs no subject of its own. */
struct heap_subject *heap_subject_inherit(const struct heap_subject *parent, struct process *child);

/** Charges the new samples to their stacks. Fails once the program is gone. */
MUST_CHECK bool heap_subject_drain(struct heap_subject *subject);

/** The same, and works out what is in use. If `is_last`, the agent stops sampling. */
MUST_CHECK bool heap_subject_settle(struct heap_subject *subject, bool is_last);

/** Unhooks the program, and takes the last reading. */
MUST_CHECK bool heap_subject_detach(struct heap_subject *subject, const struct injector *injector,
                                    struct error *err);

/** Accepts NULL. */
void heap_subject_destroy(struct heap_subject *subject);
DEFINE_GUARD(heap_subject, heap_subject_destroy)
