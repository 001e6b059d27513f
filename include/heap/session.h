#pragma once

#include "heap/allocator.h"
#include "heap/ring.h"
#include "heap/totals.h"

struct heap_options {
    uint64_t sample_bytes; // Or 0 to choose.
    bool trust_seccomp;
};

/** The sampling of one program's heap, from the attach to the detach, its exit or its `exec`. */
struct heap_session {
    struct heap_options options;
    struct allocator_set *allocators;
    struct residence *residence;
    struct ring *ring;
    int64_t filters; // The seccomp filters that it was cleared with.
    bool may_call_kernel;
    int reviews_to_skip;
    int64_t longest_pause; // Of all threads at once.
};

/** Does every check that can refuse the process, and does not touch it. */
MUST_CHECK struct heap_session *heap_session_prepare(struct address_space *space,
                                                     const struct heap_options *options,
                                                     struct error *err);

/** Places the agent, hooks the allocators and starts sampling. A failure leaves no hook. */
MUST_CHECK bool heap_session_attach(struct heap_session *session, const struct injector *injector,
                                    struct error *err);

/**
 * Starts sampling in a child that inherited `parent`'s hooks and has not yet run. Returns NULL if
 * the child shares its parent's memory, or is gone.
 */
struct heap_session *heap_session_inherit(const struct heap_session *parent, struct process *child);

/** Keeps the agent from system calls if a thread has gained a seccomp filter. */
void heap_session_review(struct heap_session *session);

/** Whether a stack that the agent sampled lies within another hooked call, which counts for it. */
bool heap_session_is_nested(const struct heap_session *session, const struct unwound *stack);

/** Restores the code, and gives back the agent's pages. Succeeds if the program is gone. */
MUST_CHECK bool heap_session_detach(struct heap_session *session, const struct injector *injector,
                                    struct error *err);

/** Accepts NULL. Without a detach, it is as if the sampler had been killed. */
void heap_session_destroy(struct heap_session *session);
DEFINE_GUARD(heap_session, heap_session_destroy)
