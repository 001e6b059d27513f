#pragma once

#include "profile/profile.h"

/** Gives locations their names, inlined frames and lines. Use it from one thread at a time. */
struct symbolizer;

struct symbolizer_options {
    bool full_names;   // Keep parameter lists, compiler suffixes and JIT tier marks.
    bool lines;        // The output can show files and lines, so look them up.
    char **debug_dirs; // NULL-terminated, or NULL. Borrowed, like `sysroots`.
    char **sysroots;
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options);

/** Accepts NULL. */
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_GUARD(symbolizer, symbolizer_destroy)

/**
 * Leaves every location of `profile` with at least one line. A recorded mapping is named from its
 * image or JIT table; one read from a file, from what the options' folders hold for its build id,
 * and otherwise it keeps the names that it has. A JIT location may come with the runtime's raw
 * name as `system_name`. Whatever costs names becomes a warning. What was read is kept, so a later
 * profile of the same code is quick.
 */
void symbolizer_name(struct symbolizer *symbolizer, struct profile *profile);
