#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What native functions are called in a profile. */

/**
 * Returns a linkage name as it is shown, to g_free: demangled and, unless `full`, without parameter
 * list, Rust hash, symbol version or compiler suffix. A PLT stub keeps its `@plt`.
 */
char *function_name_tidy(const char *linkage_name, bool full);

/** True for C++ and Rust linkage names. */
bool function_name_is_mangled(const char *name);

/** Returns `libfoo.so+0x1a2b0`, to g_free, for code without a name in the file at `path`. */
char *function_name_for_offset(const char *path, uint64_t offset);

/** True for such a name, which changes from build to build, and for `[jit]` and `[unknown]`. */
bool function_name_is_unnamed(const char *name);
