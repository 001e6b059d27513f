#pragma once

#include "recording/heap_subject.h"
#include "target/follower.h"

#define HEAP_TIME_TO_LOAD (200 * MILLISECOND) // For a new program to map its libraries.

/** The programs of a heap recording, as they come and go. Hold `lock` for all but the events. */
struct heap_roster {
    GMutex lock;
    struct heap_options options;
    struct heap_books books;
    GPtrArray *subjects;
    GArray *findings;      // Of the subjects that have ended.
    uint64_t past_samples; // Theirs.
    GHashTable *sightings; // How many searches in a row have found each descendant, by PID.
    struct error refusal;  // Of the first program that could not be hooked.
};

void heap_roster_init(struct heap_roster *roster, const struct heap_options *options);
void heap_roster_clear(struct heap_roster *roster);

/** Attaches to a running process. */
MUST_CHECK bool heap_roster_attach(struct heap_roster *roster, struct process *process,
                                   struct error *err);

/** Attaches to those descendants of `root` that it has not yet, once they are past their start. */
void heap_roster_attach_descendants(struct heap_roster *roster, struct process *root);

/** For a follower to keep the roster up to date. These take the lock themselves. */
struct follower_events heap_roster_events(struct heap_roster *roster);

/** Drains, or settles, every subject. Returns how full the fullest ring was, from 0 to 1. */
double heap_roster_read(struct heap_roster *roster, bool settle);

/** The subject that is being sampled in that process, or NULL. */
struct heap_subject *heap_roster_find(const struct heap_roster *roster, pid_t pid);

uint64_t heap_roster_samples(const struct heap_roster *roster);

/** Settles every subject for the last time, and detaches from it. */
MUST_CHECK bool heap_roster_detach(struct heap_roster *roster, struct error *err);
