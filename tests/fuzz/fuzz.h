/* What the fuzz targets have in common. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/** Returns a descriptor of a file that holds the bytes. */
static inline int fuzz_file(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("fuzz", 0);
    if (write(fd, bytes, size) != (ssize_t)size)
        abort();
    return fd;
}

/** Returns the bytes as a string, to g_free. */
static inline char *fuzz_text(const uint8_t *bytes, size_t size)
{
    return g_strndup(size ? (const char *)bytes : "", size);
}
