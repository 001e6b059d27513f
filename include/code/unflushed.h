#pragma once

#include "target/maps.h"

#include <glib.h>

/**
 * What a process has written to a file through glibc's stdio, but not yet flushed. Node flushes its
 * jitdump only in whole blocks, and the code that it compiled last, which waits there until it
 * exits, is its hottest.
 */
struct unflushed;

/** Returns NULL unless `process` has the file that `fd` reads open as such a stream. */
struct unflushed *unflushed_find(struct process *process, const struct maps *maps, int fd);

/** Accepts NULL. */
void unflushed_destroy(struct unflushed *stream);

/** Returns the bytes that will follow the file's first `file_size`, or NULL if there is nothing
 * new. */
GBytes *unflushed_read(struct unflushed *stream, uint64_t file_size);
