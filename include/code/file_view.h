#pragma once

#include <stddef.h>
#include <stdint.h>

/**
 * Maps the first `size` bytes of `fd` read-only, or returns NULL with errno. A page of zeros
 * follows them. Bytes that the file loses later read as zeros, in any thread that has not blocked
 * SIGBUS.
 */
const uint8_t *file_view_map(int fd, size_t size);

/** Like a view, but writable and all zeros. */
uint8_t *file_view_allocate(size_t size);

void file_view_release(const uint8_t *bytes, size_t size);
