#pragma once

#include "base/attributes.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/** Lines and tables, written as plain text or as Markdown. Any bytes that it is given stay text. */
struct sheet;

enum sheet_style {
    SHEET_TEXT,
    SHEET_MARKDOWN,
};

struct sheet *sheet_create(enum sheet_style style, FILE *stream);

/** Writes what is pending. */
void sheet_destroy(struct sheet *sheet);
DEFINE_GUARD(sheet, sheet_destroy)

PRINTF_LIKE(2, 3) void sheet_heading(struct sheet *sheet, const char *format, ...);

/** A line of its own; in Markdown, an item of a list. */
PRINTF_LIKE(2, 3) void sheet_line(struct sheet *sheet, const char *format, ...);

/**
 * Begins a table. `layout` has a letter for each column: `r` for a figure, `l` for words, and `c`
 * for code. Cells then fill it row by row, the titles first. Whatever else is written ends it.
 */
void sheet_table(struct sheet *sheet, const char *layout);
PRINTF_LIKE(2, 3) void sheet_cell(struct sheet *sheet, const char *format, ...);

/** A cell for each text, up to NULL. */
G_GNUC_NULL_TERMINATED void sheet_cells(struct sheet *sheet, ...);
