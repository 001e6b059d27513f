#include "formats/sheet.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum block {
    BLOCK_NONE,
    BLOCK_HEADING,
    BLOCK_LINES,
    BLOCK_TABLE,
};

struct sheet {
    enum sheet_style style;
    FILE *stream;
    enum block block;
    const char *layout;
    GPtrArray *cells;
};

/** Entities mean the same everywhere in Markdown; what a backslash does varies within tables. */
static void write_markdown_text(FILE *stream, const char *text)
{
    for (const char *at = text; *at; at++) {
        bool in_word = at > text && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        bool starts_link =
            (*at == ':' && at[1] == '/') ||
            (*at == '.' && at - text >= 3 && g_ascii_strncasecmp(at - 3, "www", 3) == 0);
        if (*at == '<' || *at == '>' || *at == '&')
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", stream);
        else if (strchr("\\`*[]|~#$@", *at) || (*at == '_' && !in_word) || starts_link)
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
}

static void write_markdown_code(FILE *stream, const char *text)
{
    if (!strpbrk(text, "`|<\\")) {
        fprintf(stream, *text ? "`%s`" : "%s", text);
        return;
    }
    fputs("<code>", stream);
    write_markdown_text(stream, text);
    fputs("</code>", stream);
}

static void write_markdown_table(const struct sheet *sheet, size_t columns)
{
    for (size_t i = 0; i < sheet->cells->len; i++) {
        bool is_code = sheet->layout[i % columns] == 'c' && i >= columns;
        fputs("| ", sheet->stream);
        (is_code ? write_markdown_code : write_markdown_text)(sheet->stream,
                                                              sheet->cells->pdata[i]);
        fputs((i + 1) % columns ? " " : " |\n", sheet->stream);
        for (size_t column = 0; i + 1 == columns && column < columns; column++)
            fprintf(sheet->stream, "|%s%s", sheet->layout[column] == 'r' ? "---:" : ":---",
                    column + 1 < columns ? "" : "|\n");
    }
}

static void write_text_table(const struct sheet *sheet, size_t columns)
{
    g_autofree long *widths = g_new0(long, columns);
    for (size_t i = 0; i < sheet->cells->len; i++) {
        if ((i + 1) % columns)
            widths[i % columns] =
                MAX(widths[i % columns], g_utf8_strlen(sheet->cells->pdata[i], -1));
    }
    for (size_t i = 0; i < sheet->cells->len; i++) {
        const char *cell = sheet->cells->pdata[i];
        bool is_last = (i + 1) % columns == 0;
        int padding = is_last ? 0 : (int)(widths[i % columns] - g_utf8_strlen(cell, -1));
        int before = sheet->layout[i % columns] == 'r' ? padding : 0;
        fprintf(sheet->stream, "%*s%s%*s%s", before, "", cell, padding - before, "",
                is_last ? "\n" : "  ");
    }
}

static void begin_block(struct sheet *sheet, enum block block)
{
    if (sheet->block == BLOCK_TABLE) {
        (sheet->style == SHEET_TEXT ? write_text_table
                                    : write_markdown_table)(sheet, strlen(sheet->layout));
        g_ptr_array_set_size(sheet->cells, 0);
    }
    bool continues =
        (block == BLOCK_LINES && sheet->block == BLOCK_LINES) ||
        (block == BLOCK_LINES && sheet->block == BLOCK_HEADING && sheet->style == SHEET_TEXT);
    if (sheet->block != BLOCK_NONE && block != BLOCK_NONE && !continues)
        fputc('\n', sheet->stream);
    sheet->block = block;
}

struct sheet *sheet_create(enum sheet_style style, FILE *stream)
{
    struct sheet *sheet = g_new(struct sheet, 1);
    *sheet = (struct sheet){style, stream, .cells = g_ptr_array_new_with_free_func(g_free)};
    return sheet;
}

void sheet_destroy(struct sheet *sheet)
{
    begin_block(sheet, BLOCK_NONE);
    g_ptr_array_unref(sheet->cells);
    g_free(sheet);
}

PRINTF_LIKE(1, 0) static char *printable(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_printable(text);
}

PRINTF_LIKE(3, 0)
static void write_line(struct sheet *sheet, enum block block, const char *format, va_list arguments)
{
    g_autofree char *text = printable(format, arguments);
    begin_block(sheet, block);
    if (sheet->style == SHEET_MARKDOWN) {
        fputs(block == BLOCK_HEADING ? "### " : "- ", sheet->stream);
        write_markdown_text(sheet->stream, text);
    } else {
        fputs(text, sheet->stream);
    }
    fputc('\n', sheet->stream);
}

void sheet_heading(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(sheet, BLOCK_HEADING, format, arguments);
    va_end(arguments);
}

void sheet_line(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(sheet, BLOCK_LINES, format, arguments);
    va_end(arguments);
}

void sheet_table(struct sheet *sheet, const char *layout)
{
    begin_block(sheet, BLOCK_TABLE);
    sheet->layout = layout;
}

void sheet_cell(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(sheet->cells, printable(format, arguments));
    va_end(arguments);
}

void sheet_cells(struct sheet *sheet, ...)
{
    va_list arguments;
    va_start(arguments, sheet);
    for (const char *text; (text = va_arg(arguments, const char *));)
        g_ptr_array_add(sheet->cells, text_printable(text));
    va_end(arguments);
}
