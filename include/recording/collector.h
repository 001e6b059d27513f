#pragma once

#include "profile/profile.h"
#include "target/procfs.h"
#include "unwind/unwinder.h"

/**
 * Unwinds copied stacks into the tables of an unnamed profile: the path that CPU, wall and heap
 * samples and `dump` share. Use it from one thread at a time.
 */
struct collector;

struct collected {
    uint32_t stack; // With FRAME_TRUNCATED at its root, unless `end` is UNWIND_ROOT.
    enum unwind_end end;
    uint64_t stack_top;
};

/** Takes over `profile`, which is empty. */
struct collector *collector_create(struct profile *profile);

/** Accepts NULL. */
void collector_destroy(struct collector *collector);
DEFINE_GUARD(collector, collector_destroy)

/** The profile that stacks go into, for the caller to add samples to. */
struct profile *collector_profile(struct collector *collector);

/** Goes on in an empty profile, and returns the old one for the caller to destroy. */
struct profile *collector_renew(struct collector *collector);

/** Call it after taking a batch of copies and before collecting them. */
void collector_begin_batch(struct collector *collector);

/** True if a process was new or its code changed in this batch: keep the next ones small. */
bool collector_saw_change(const struct collector *collector);

/** The code of `process`, which is read at the first call and caught up once in each batch. */
struct address_space *collector_space(struct collector *collector, struct process *process);

/** Unwinds without adding anything. The frames live until the collector's next use. */
struct unwound collector_unwind(struct collector *collector, struct process *process,
                                const struct stack_copy *copy);

/** Adds frames of `process` to the profile as a stack. */
struct collected collector_add(struct collector *collector, struct process *process,
                               const struct unwound *unwound);

/** Returns the id of the usual labels. `thread` and `state` may be NULL. */
uint32_t collector_labels(struct collector *collector, pid_t pid, const char *process,
                          const char *thread, const char *state);

/** Frees what was kept for a process that has ended. Its stacks keep their names. */
void collector_forget(struct collector *collector, struct process *process);
