#pragma once

#include <stdint.h>

/** What a runtime's name for its JIT code says, without what differs among tiers and runs. */
struct jit_name {
    char *function;
    char *file;    // Empty if it does not say.
    uint32_t line; // Where the function begins, or 0.
};

/** A name in no known style is the function as it stands. */
struct jit_name jit_name_parse(const char *raw);

/** Serves as `SCOPED(jit_name_clear)`. */
void jit_name_clear(struct jit_name *name);
