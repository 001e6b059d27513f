#pragma once

#include "heap/agent.h"
#include "target/process.h"

/** The agent has no clock and sees no /proc. This works out what it is told. */
struct pace {
    struct agent_pace shared;
    int64_t began_at, window_began_at;
    uint64_t records, bytes; // In this window.
};

struct pace pace_begin(bool may_call_kernel);

/** Counts what was read. Returns whether the agent should be given `shared` now. */
bool pace_update(struct pace *pace, int64_t now, uint64_t records, uint64_t bytes);

/** Sets the addresses between which nothing but the main thread's stack can be. */
void pace_find_main_stack(struct process *process, struct agent_settings *settings);
