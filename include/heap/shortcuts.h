#pragma once

#include "heap/allocator.h"
#include "heap/residence.h"

/*
 * A hook's cost is its two jumps. A program that calls through its PLT saves one if that leads
 * straight to the slot. This is only for speed, and only in the main program, which is never
 * unloaded. The PLT's pointers are never a function's address to the program.
 */

/** Returns where the main program keeps the pointers of its PLT, as uint64_t. */
GArray *shortcuts_find_places(struct address_space *space);

/**
 * Registers a shortcut, and appends its `struct agent_undo` to `shortcuts`, for each of `places`
 * that now leads to a function in `hooks`, an array of the same.
 */
MUST_CHECK bool shortcuts_provide(struct residence *residence, const GArray *places,
                                  const GArray *hooks, GArray *shortcuts, struct error *err);
