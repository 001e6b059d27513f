#pragma once

#include "target/maps.h"

/** The JIT code of one process, from its perf map and its jitdump. Any thread may use it. */
struct jit_table;

struct jit_function {
    const char *name; // As the runtime wrote it. Lives until the table's next update.
    uint64_t start, size;
};

/** Reads nothing yet. After `exec`, a process needs a new table. */
struct jit_table *jit_table_create(struct process *process);

struct jit_table *jit_table_ref(struct jit_table *table);

/** Accepts NULL. */
void jit_table_unref(struct jit_table *table);

/**
 * Reads what the files have gained, and finds those that appeared: it is cheap when there is
 * nothing. `maps`, where a jitdump shows, may be NULL if unchanged. Works after the process ends.
 * Returns true if a perf map changed: it has no times, so it is only as exact as updates are
 * frequent.
 */
bool jit_table_update(struct jit_table *table, const struct maps *maps);

/**
 * Says that no more samples will come. Unless a living process may yet name code that ran, the
 * table closes its files and keeps only the late names: a build can start thousands of runtimes.
 */
void jit_table_retire(struct jit_table *table);

/** Finds the function that was at `address` at `time` on the monotonic clock. */
MUST_CHECK bool jit_table_at(struct jit_table *table, uint64_t address, int64_t time,
                             struct jit_function *function);

/** Updates, then returns a copy to g_free of the name that `address` first got, or NULL. */
char *jit_table_late_name(struct jit_table *table, uint64_t address);
