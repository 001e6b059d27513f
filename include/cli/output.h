#pragma once

#include "analysis/filter.h"
#include "base/error.h"
#include "formats/format.h"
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

/** The part of it that selects and names stacks, with the same input. */
extern const struct argp selection_argp;

/** Adds a pattern from the command line. A bad one ends the program with STATUS_USAGE. */
void output_parse_pattern(const struct argp_state *state, struct patterns **patterns,
                          const char *text);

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

/** True if writing to `path` again replaces it. Stdout, a FIFO or a device would get both. */
bool output_replaces(const char *path);

const struct format *output_format(const struct output *output);

const struct filter *output_filter(const struct output *output);

/** Which frames the options ask for. */
struct view_options output_shown(const struct output *output);

/** A profile as the options select it. */
struct selection {
    struct measure measure;   // Of `filtered`, or of the original when there are no filters.
    struct profile *filtered; // Owned; may be NULL.
};

/** Applies `--value`, `--focus`, `--ignore` and `--hide`. */
MUST_CHECK bool output_select(const struct output *output, const struct profile *profile,
                              struct selection *selection, struct error *err);
void selection_clear(struct selection *selection);

/** Writes what was selected to `path`, as `output_write` does. The options say how it is shown. */
MUST_CHECK bool output_write_document(const struct output *output, struct document document,
                                      const char *path, struct error *err);
