#pragma once

#include "code/jit_format.h"
#include "code/range_index.h"
#include "target/maps.h"

/**
 * Follows one perf map or jitdump as it grows or is rewritten. Names stay in the file until they
 * are asked for. Use it from one thread at a time.
 */
struct jit_file;

enum jit_change {
    JIT_UNCHANGED,
    JIT_GREW,
    JIT_REWRITTEN, // The ranges that it gave before mean nothing now.
};

/**
 * Takes over `fd`, a regular file; `path` is only for warnings. What it holds is ignored if it was
 * last written before `process_start`, on the monotonic clock.
 */
struct jit_file *jit_file_open(int fd, const char *path, const struct jit_format *format,
                               int64_t process_start);

/** From now on, also reads what `process` has written to it but not flushed, if that can be seen.
 */
void jit_file_follow_writer(struct jit_file *file, struct process *process,
                            const struct maps *maps);

/** Accepts NULL. */
void jit_file_close(struct jit_file *file);

/**
 * Reads what is new, which is taken to be written after `last_look`. Nobody will ask about times
 * long before that.
 */
enum jit_change jit_file_update(struct jit_file *file, int64_t last_look);

/** Forgets, in time, code that `maps` lacks. They must be newer than the last update. */
void jit_file_sweep(struct jit_file *file, const struct maps *maps, int64_t now);

MUST_CHECK bool jit_file_at(const struct jit_file *file, uint64_t address, int64_t time,
                            struct code_range *range);

/** Returns the name of a range, to g_free, or NULL if the file no longer has it. */
char *jit_file_name(const struct jit_file *file, const struct code_range *range);
