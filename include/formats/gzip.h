#pragma once

#include "base/error.h"

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/** The most that a profile may hold, uncompressed. */
#define GZIP_LIMIT ((size_t)1 << 30)
#define GZIP_LIMIT_TEXT "1 GiB"

bool gzip_is_compressed(GBytes *content);

/** Returns what `content` inflates to, or NULL if it is damaged or too large. */
MUST_CHECK GBytes *gzip_inflate(GBytes *content, const char *name, struct error *err);

/** Compresses onto a stream. */
struct gzip_writer;

struct gzip_writer *gzip_begin(FILE *stream);
void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size);

/** Writes the rest, and frees `writer`. */
void gzip_finish(struct gzip_writer *writer);
