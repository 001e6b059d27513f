#pragma once

#include "heap/agent.h"
#include "target/inject.h"

/**
 * The agent's place in one process, until that process exits or calls `exec`. The mapping is never
 * unmapped, since a thread may be in it at any later time; the next attach finds and reuses it.
 */
struct residence {
    struct process *process;
    int memory;    // Bound to the address space, so a write cannot land in another program's.
    uint64_t base; // 0 until there is an agent.
    struct agent_registry registry;
};

/** The address in the target of a member of `struct agent_data`. */
#define RESIDENCE_DATA(residence, member)                                                          \
    ((residence)->base + AGENT_DATA_OFFSET + offsetof(struct agent_data, member))

/** Looks for an agent that was left behind. Refuses a process that another sampler has hooked. */
MUST_CHECK struct residence *residence_open(struct process *process, struct error *err);

/** The same for a child that `parent`'s process has just forked. NULL if it cannot be read. */
struct residence *residence_inherit(const struct residence *parent, struct process *child);

/** Accepts NULL. */
void residence_close(struct residence *residence);
DEFINE_GUARD(residence, residence_close)

/** Leaves the process with an agent whose data is all zeros. */
MUST_CHECK bool residence_move_in(struct residence *residence, const struct injector *injector,
                                  struct error *err);

/** Gives the data's pages back to the kernel. */
MUST_CHECK bool residence_wipe(const struct residence *residence, const struct injector *injector,
                               struct error *err);

/** Adds to the registry, here and in the target. */
MUST_CHECK bool residence_register(struct residence *residence, const struct agent_undo *undo,
                                   struct error *err);

/** False once the process has exited or called `exec`. */
bool residence_is_there(const struct residence *residence);

/** Whether `other` has this very agent, while it samples, and not a copy. */
bool residence_is_shared_with(const struct residence *residence, struct process *other);

/** The value for `agent_settings.owner`. */
uint64_t residence_owner(const struct residence *residence);

/** How much of the process's resident memory is the agent's data. */
int64_t residence_resident_bytes(const struct residence *residence);

MUST_CHECK bool residence_read(const struct residence *residence, uint64_t address, void *buffer,
                               size_t size);

/** Also writes to code. */
MUST_CHECK bool residence_write(const struct residence *residence, uint64_t address,
                                const void *bytes, size_t size, struct error *err);

/** Whether an agent begins at `address`, and only if so fills `registry`. It takes no lock. */
bool residence_peek(struct process *process, uint64_t address, struct agent_registry *registry);
