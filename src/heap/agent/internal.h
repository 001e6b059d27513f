/*
 * The agent runs inside the target's allocator calls, on any thread and in signal handlers. So it
 * has no libc, TLS, lock, floating point or relocation, and it never waits.
 */
#pragma once

#include "heap/agent.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

extern struct agent_data agent_data; // Placed by agent.ld.

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)
#define SWAP_IF(place, expected, desired)                                                          \
    __atomic_compare_exchange_n(&(place), expected, desired, false, __ATOMIC_ACQ_REL,              \
                                __ATOMIC_RELAXED)
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

enum {
    AGENT_ARGUMENTS = 4
};

/** A hooked call. The entry code builds it on the stack, and may keep more after it. */
struct agent_call {
    uint64_t argument[AGENT_ARGUMENTS];
    const struct agent_hook *hook;
    struct agent_site *site; // Only after a countdown.
};

/* agent.c */

/** Returns 0 if the call was made, with its result in `argument[0]`; else where to jump to. */
uint64_t agent_handle(struct agent_call *call);

/* CPU.c, which also defines `agent_entry` in the section .text.entry */

/** The caller's registers as they will be when the call returns. */
void cpu_caller_regs(const struct agent_call *call, struct regs *regs);
uint64_t cpu_return_address(const struct agent_call *call);
uint64_t cpu_thread_pointer(void);
long cpu_syscall(long number, long a, long b, long c, long d, long e, long f);
void cpu_copy(void *to, const void *from, size_t size);

/* sampling.c */

/** Counts `size` bytes down. Returns the interval that they were sampled with, or 0. */
uint64_t sampling_decide(struct agent_site *site, uint64_t size);

/* live.c: the sampled blocks that are in use */

/** A block that is set aside while `realloc` runs, since its address may be given out again. */
struct live_claim {
    uint32_t slot;
    uint64_t entry;
};

uint32_t live_insert(uint64_t block, struct agent_site *site, uint64_t weight);
void live_publish(uint32_t slot);
struct live_claim live_claim(uint64_t block);
void live_restore(struct live_claim claim);
void live_release(struct live_claim claim);

/* record.c */

/** Returns false if the ring had no room. */
bool record_write(const struct agent_call *call, uint64_t size, uint64_t interval, uint32_t slot);

#pragma GCC visibility pop
