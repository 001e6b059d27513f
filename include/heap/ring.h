#pragma once

#include "heap/residence.h"
#include "unwind/stack_copy.h"

#include <glib.h>

/** Reads what an agent has sampled, and paces it. Nothing here stops the target. */
struct ring;

struct heap_sample {
    uint64_t position;     // Later samples have higher ones.
    uint32_t slot;         // Its bit in `ring_read_live`, or AGENT_NO_SLOT.
    double objects, bytes; // What it stands for.
    struct stack_copy copy;
    uint64_t thread; // For `thread_names_find`.
};

/** Room for one fetch. Rings share it, since each may fill megabytes. */
struct ring_copy {
    GArray *marks;
    GByteArray *bytes;
};

struct ring_copy ring_copy_make(void);
void ring_copy_clear(struct ring_copy *copy);

struct ring_losses {
    uint64_t dropped, dropped_bytes; // The ring was full, or a record made no sense.
    uint64_t untracked;              // The table was full: allocated, but never in use.
    bool thinned;                    // A fixed interval had to give way.
};

/** Fails if even the small buffers might take a cgroup past its memory limit. */
MUST_CHECK bool ring_check_room(struct process *process, struct error *err);

/** Starts the sampling. `sample_bytes` is 0 to choose. The residence is borrowed. */
MUST_CHECK struct ring *ring_start(const struct residence *residence, uint64_t sample_bytes,
                                   bool may_call_kernel, struct error *err);

/** Accepts NULL. */
void ring_destroy(struct ring *ring);

/** Makes the agent pass every call through. What it has sampled can still be fetched. */
void ring_stop(struct ring *ring);

void ring_forbid_kernel_calls(struct ring *ring);

/** Copies out the new samples and frees their room. Fails once the agent is no longer ours. */
MUST_CHECK bool ring_fetch(struct ring *ring, struct ring_copy copy);

/** Gives the next fetched sample, whose bytes live until the next fetch into that copy. */
MUST_CHECK bool ring_next(struct ring *ring, struct heap_sample *sample);

/** How full the last fetch found the ring, from 0 to 1. */
double ring_fill(const struct ring *ring);

uint32_t ring_slot_count(const struct ring *ring);

/**
 * Reads a bit for each slot, set if its latest sample is in use. That sample is in the next fetch
 * at the latest.
 */
MUST_CHECK bool ring_read_live(const struct ring *ring, uint64_t *bits);

struct ring_losses ring_losses(const struct ring *ring);
