#pragma once

#include "analysis/compare.h"

#include <stdio.h>

/** What is to be written: a named profile or the difference of two, and how to show it. */
struct document {
    struct measure measure;
    struct measure before;    // In a difference, what `measure` is compared with. Else zero.
    enum compare_basis basis; // Of a difference.
    struct view_options shown;
    const char *title;  // Such as the name of the file; may be NULL.
    uint32_t row_limit; // The most functions in a table, or 0 for all.
};

/** A writer cannot fail but by its stream, which the caller checks. */
typedef void format_writer(const struct document *document, FILE *stream);

struct format {
    const char *name;
    const char *extensions[5]; // With the dot; the usual one first.
    format_writer *write;
    bool is_binary;
    bool keeps_files;    // It holds source files whether or not `--lines` is given.
    bool keeps_negative; // It can show an amount below zero.
    bool compares;       // It can show a difference.
};

/** Each returns NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/** A view of the document, with one column, or with COLUMN_BEFORE and COLUMN_AFTER. */
struct view *document_view(const struct document *document, struct view_options options);

/** Such as `CPU profile of redis-server`, to g_free. Any bytes. */
char *document_title(const struct document *document);

format_writer folded_write, html_write, markdown_write, speedscope_write, svg_write, text_write;
