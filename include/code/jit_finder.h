#pragma once

#include "code/jit_file.h"
#include "target/maps.h"

/** Finds the files in which one process names its JIT code, and refuses what it cannot trust. */
struct jit_finder;

struct jit_finder *jit_finder_create(struct process *process);

/** Accepts NULL. */
void jit_finder_destroy(struct jit_finder *finder);

bool jit_finder_process_is_alive(const struct jit_finder *finder);

/*
 * Each returns a file for the caller to close, if there is another than the one it last returned.
 * A refused file earns a warning.
 */

/** Looks in the process's own /tmp, also after the process has ended. */
struct jit_file *jit_finder_perf_map(struct jit_finder *finder);

/** A runtime announces its jitdump by mapping it. */
struct jit_file *jit_finder_jitdump(struct jit_finder *finder, const struct maps *maps);
