#pragma once

#include "heap/allocator.h"
#include "heap/residence.h"

/*
 * Every step leaves the target correct: a slot is written, then registered for undoing; threads
 * move out of the bytes to be replaced, to equal instructions in the slot; then one request per
 * function writes the jump.
 */

/** Fails if any entry cannot be hooked safely. Does not touch the process. */
MUST_CHECK bool hooks_check(const struct residence *residence, const struct allocator_set *set,
                            struct error *err);

/** Hooks every entry. After a failure some may be hooked. `pause` is how long threads were held. */
MUST_CHECK bool hooks_install(struct residence *residence, const struct allocator_set *set,
                              const struct injector *injector, int64_t *pause, struct error *err);

/** Restores the code of every function in the registry, whoever hooked it. */
MUST_CHECK bool hooks_remove(const struct residence *residence, const struct injector *injector,
                             int64_t *pause, struct error *err);
