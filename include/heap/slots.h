#pragma once

#include "arch/hook.h"
#include "heap/allocator.h"
#include "heap/residence.h"

/* A hook's slot lies on an island: a small mapping within a jump's reach of the function. */

/** Builds the hook for a slot at `slot`, and its undo record. */
MUST_CHECK bool slots_build(const struct residence *residence, const struct allocator_entry *entry,
                            uint64_t slot, struct hook_code *code, struct agent_undo *undo,
                            struct error *err);

/**
 * Gives `entry` a registered slot with its code in it. A slot is never rewritten, since a thread
 * may be in it: an equal one is reused, or else a new one is taken.
 */
MUST_CHECK bool slots_provide(struct residence *residence, const struct allocator_entry *entry,
                              const struct injector *injector, struct hook_code *code,
                              struct agent_undo *undo, struct error *err);
