#pragma once

#include "base/error.h"

#include <stdio.h>

/*
 * Where a result goes: a path, or stdout for NULL. A regular file, reached through any symbolic
 * links, appears whole or not at all. A FIFO, a device or an open descriptor is written to as it
 * is.
 */

/** Fails now if writing would fail later. Leaves no file, and does not wait for a FIFO's reader. */
MUST_CHECK bool destination_check(const char *path, bool is_binary, struct error *err);

/** True if a second write would take the place of the first. */
bool destination_is_replaced(const char *path);

/** Calls `fill` with a stream to the destination. On failure `err->errnum` tells why. */
MUST_CHECK bool destination_write(const char *path, void (*fill)(const void *content, FILE *stream),
                                  const void *content, struct error *err);
