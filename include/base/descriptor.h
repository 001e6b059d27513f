#pragma once

#include <unistd.h>

/** Closes `*fd` unless it is negative, and sets it to -1. Serves as `SCOPED(descriptor_close)`. */
static inline void descriptor_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
