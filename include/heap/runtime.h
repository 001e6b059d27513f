#pragma once

#include "code/address_space.h"

/** Memory that a language's runtime takes straight from the kernel, past every allocator. */
struct runtime_heap {
    const char *place;     // Such as "the garbage-collected heap of .NET".
    const char *next_step; // How to look into it.
};

/** Returns NULL if the process has no runtime that we know of. The result is static. */
const struct runtime_heap *runtime_heap_find(struct address_space *space);
