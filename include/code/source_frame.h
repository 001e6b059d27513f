#pragma once

#include <stdint.h>

/** One of the functions that an address lies in, as a compiler's tables tell it. */
struct source_frame {
    const char *name; // Empty if unknown, like `file`.
    const char *file;
    uint32_t line; // The line being run: for all but the innermost, the call that was inlined.
};

enum {
    MAX_INLINE_DEPTH = 256
};

/** Innermost first: all but the last were inlined. */
struct source_frames {
    unsigned count;
    struct source_frame frame[MAX_INLINE_DEPTH];
};
