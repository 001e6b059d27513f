#pragma once

#include "analysis/view.h"

#include <stdio.h>

/** What is to be written: a named profile, and how to show it. */
struct document {
    struct measure measure;
    struct view_options shown;
};

/** A writer cannot fail but by its stream, which the caller checks. */
typedef void format_writer(const struct document *document, FILE *stream);

struct format {
    const char *name;
    const char *extensions[3]; // With the dot; the usual one first.
    bool is_binary;
    bool keeps_files; // It holds source files whether or not `--lines` is given.
    format_writer *write;
};

/** Each returns NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

format_writer folded_write;
