#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

#include <argp.h>

/** Where and how a profile is written: the output options that the commands share. */
struct output;

/** `default_format` applies when neither `-f` nor the extension of `-o` picks one. */
struct output *output_create(const char *default_format);
void output_destroy(struct output *output);
DEFINE_GUARD(output, output_destroy)

/** An argp child whose input is a `struct output *`. */
extern const struct argp output_argp;

/** The value of `-o`, or NULL for stdout. */
const char *output_path(const struct output *output);

/** What `--full-names`, `--lines`, the format and the folders ask of the symbolizer. */
struct symbolizer_options output_naming(const struct output *output);

/**
 * Fails now if a profile of `kind` could not be written to `path` (NULL for stdout) later: an
 * unwritable place, binary output to a terminal, a value that it lacks. Leaves no file.
 */
MUST_CHECK bool output_check(const struct output *output, enum profile_kind kind, const char *path,
                             struct error *err);

/**
 * Filters and writes a named profile. A file appears whole or not at all. On failure
 * `err->errnum` tells why, such as EPIPE.
 */
MUST_CHECK bool output_write(const struct output *output, const struct profile *profile,
                             const char *path, struct error *err);

/** The usual extension of the chosen format, with its dot. */
const char *output_extension(const struct output *output);
