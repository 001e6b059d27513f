#pragma once

#include "heap/residence.h"

/*
 * Where this process has put hooks and agents, so that a CPU or wall recording that runs at the
 * same time does not take them for the target's JIT code. Any thread may call these.
 */

/** Call it once the hooks are in. Borrows `residence` until `own_code_remove`. */
void own_code_add(const struct residence *residence);

/** Accepts one that was never added. */
void own_code_remove(const struct residence *residence);

bool own_code_holds(pid_t pid, uint64_t address);
