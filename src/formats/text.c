#include "analysis/timeline.h"
#include "base/clock.h"
#include "formats/format.h"
#include "formats/sheet.h"

#include <math.h>

static uint32_t rows_to_show(const struct document *document, uint32_t count)
{
    return document->row_limit ? MIN(document->row_limit, count) : count;
}

static void note_rows_left_out(struct sheet *sheet, const struct document *document, uint32_t count)
{
    if (rows_to_show(document, count) < count)
        sheet_line(sheet, "%u more functions are not shown; --limit 0 shows all",
                   count - document->row_limit);
}

static void write_amount(struct sheet *sheet, const struct view *view, int64_t amount)
{
    sheet_cells(sheet, measure_text(view->column[0], amount).text, NULL);
    sheet_cell(sheet, "%.2f%%", view_percent(view, 0, amount));
}

static void write_growth(struct sheet *sheet, const struct profile *profile)
{
    g_autoptr(GPtrArray) lines = timeline_split(profile);
    if (lines->len == 0)
        return;
    sheet_table(sheet, "rrrrc");
    sheet_cells(sheet, "first", "last", "per minute", "points", "growth of", NULL);
    for (uint32_t i = 0; i < lines->len; i++) {
        const GArray *points = lines->pdata[i];
        struct profile_point first = g_array_index(points, struct profile_point, 0);
        struct profile_point last = g_array_index(points, struct profile_point, points->len - 1);
        double minutes = fmax((double)(last.time - first.time), MILLISECOND) / (60 * SECOND);
        sheet_cells(sheet, quantity_bytes(first.bytes).text, quantity_bytes(last.bytes).text, NULL);
        double rate = CLAMP((double)(last.bytes - first.bytes) / minutes, -0x1p62, 0x1p62);
        sheet_cell(sheet, "%s%s", rate > 0 ? "+" : "", quantity_bytes(llround(rate)).text);
        sheet_cell(sheet, "%u", points->len);
        sheet_cells(sheet, first.series, NULL);
    }
}

static void write_functions(struct sheet *sheet, const struct document *document,
                            const struct view *view)
{
    g_autofree char *description = measure_describe(document->measure);
    sheet_line(sheet, "%s", description);
    const GPtrArray *comments = document->measure.profile->comments;
    for (uint32_t i = 0; i < comments->len; i++)
        sheet_line(sheet, "%s", (const char *)comments->pdata[i]);
    write_growth(sheet, document->measure.profile);

    g_autoptr(GArray) costs = functions_rank(view, 0, ALL_THREADS, ORDER_BY_SELF);
    sheet_table(sheet, "rrrrc");
    sheet_cells(sheet, "self", "self%", "total", "total%", "function", NULL);
    for (uint32_t i = 0; i < rows_to_show(document, costs->len); i++) {
        const struct function_cost *cost = &g_array_index(costs, struct function_cost, i);
        write_amount(sheet, view, cost->self.amount);
        write_amount(sheet, view, cost->total.amount);
        sheet_cells(sheet, view_frame_at(view, cost->frame)->name, NULL);
    }
    note_rows_left_out(sheet, document, costs->len);
}

static bool is_real(const struct function_change *change)
{
    return change->self_is_real || change->total_is_real;
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    if (is_real(a) != is_real(b))
        return is_real(b) - is_real(a);
    int order = COMPARE(fmax(fabs(b->total.size), fabs(b->self.size)),
                        fmax(fabs(a->total.size), fabs(a->self.size)));
    order = order ? order : COMPARE(fabs(b->self.size), fabs(a->self.size));
    return order ? order : COMPARE(b->total.size, a->total.size);
}

static void write_side(struct sheet *sheet, const struct view *view, enum compare_basis basis,
                       unsigned column, int64_t amount)
{
    if (basis == COMPARE_SHARES)
        sheet_cell(sheet, "%.2f%%", view_percent(view, column, amount));
    else
        sheet_cells(sheet, measure_text(view->column[column], amount).text, NULL);
}

static void write_change(struct sheet *sheet, const struct view *view, enum compare_basis basis,
                         struct change change)
{
    if (basis == COMPARE_SHARES && change.size != 0)
        sheet_cell(sheet, "%+.2f", change.size);
    else
        sheet_cell(sheet, "%s%s", change.size > 0 ? "+" : "",
                   measure_text(view->column[COLUMN_AFTER], llround(change.size)).text);
}

static void write_difference(struct sheet *sheet, const struct document *document,
                             const struct view *view)
{
    enum compare_basis basis = compare_resolve(document->basis, document->measure);
    g_autoptr(GArray) changes = compare_functions(view, basis);
    uint32_t real = 0;
    for (uint32_t i = changes->len; i-- > 0;) {
        const struct function_change *change = &g_array_index(changes, struct function_change, i);
        real += is_real(change);
        if (change->before.total.amount == 0 && change->after.total.amount == 0)
            g_array_remove_index(changes, i);
    }
    g_array_sort(changes, compare_changes);

    g_autofree char *before = measure_describe(document->before);
    g_autofree char *after = measure_describe(document->measure);
    g_autofree char *totals = compare_describe_totals(view);
    sheet_line(sheet, "before: %s", before);
    sheet_line(sheet, "after: %s", after);
    sheet_line(sheet, "%s", totals);
    sheet_line(sheet, "%u of %u functions changed beyond sampling noise; %s", real, changes->len,
               basis == COMPARE_SHARES ? "shares include callees, and changes are in points"
                                       : "amounts include callees");
    sheet_table(sheet, "rrrrlc");
    sheet_cells(sheet, "before", "after", "change", "in self", "verdict", "function", NULL);
    for (uint32_t i = 0; i < rows_to_show(document, changes->len); i++) {
        const struct function_change *change = &g_array_index(changes, struct function_change, i);
        write_side(sheet, view, basis, COLUMN_BEFORE, change->before.total.amount);
        write_side(sheet, view, basis, COLUMN_AFTER, change->after.total.amount);
        write_change(sheet, view, basis, change->total);
        write_change(sheet, view, basis, change->self);
        sheet_cells(sheet, compare_verdict(change), view_frame_at(view, change->after.frame)->name,
                    NULL);
    }
    note_rows_left_out(sheet, document, changes->len);
}

static void write_sheet(const struct document *document, enum sheet_style style, FILE *stream)
{
    SCOPED(view_guard) struct view *view = document_view(document, document->shown);
    SCOPED(sheet_guard) struct sheet *sheet = sheet_create(style, stream);
    g_autofree char *title = document_title(document);
    sheet_heading(sheet, "%s", title);
    (document->before.profile ? write_difference : write_functions)(sheet, document, view);
}

void text_write(const struct document *document, FILE *stream)
{
    write_sheet(document, SHEET_TEXT, stream);
}

void markdown_write(const struct document *document, FILE *stream)
{
    write_sheet(document, SHEET_MARKDOWN, stream);
}
