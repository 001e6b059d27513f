#include "base/text.h"
#include "formats/format.h"
#include "formats/palette.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* All sizes are pixels. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADER = 56,
    FOOTER = 32,
    ROW = 17,
    PADDING = 3,
    TOWER_WIDTH = 4,
    TOWER_LEVELS = 4, // Rows, not pixels.
};
static const double NARROWEST = 0.2; // A box that would be thinner is left out.
static const double CHARACTER = 6.7; // The width of one, in the monospace font at 11 px.

/** A function at one place in the call tree. */
struct box {
    uint32_t frame, level;
    int64_t start;            // The amount to its left.
    struct view_cell cell[2]; // By column.
};

struct picture {
    FILE *stream;
    const struct view *view;
    unsigned column; // The one that gives widths.
    GArray *boxes;
    uint32_t levels;
    bool is_cut;        // Some thin towers go on above `levels`.
    double scale;       // Pixels for an amount of one.
    bool is_difference; // What follows is for a difference.
    enum compare_basis basis;
    double largest_change;
};

/** Ends the open boxes from `level` up. Each holds the running sums as they were at its start. */
static void close_boxes(struct picture *picture, GArray *open, uint32_t level,
                        const struct view_cell *sums)
{
    for (uint32_t i = level; i < open->len; i++) {
        struct box box = g_array_index(open, struct box, i);
        if ((double)(sums[picture->column].amount - box.start) * picture->scale < NARROWEST)
            break;
        for (unsigned column = 0; column <= picture->column; column++)
            box.cell[column] =
                (struct view_cell){sums[column].amount - box.cell[column].amount,
                                   sums[column].variance - box.cell[column].variance};
        g_array_append_val(picture->boxes, box);
    }
}

static void lay_out(struct picture *picture)
{
    const struct view *view = picture->view;
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct box));
    struct view_cell sums[2] = {0};
    double whole = 0;
    for (uint32_t i = 0; i < view->rows->len; i++)
        whole += (double)MAX(view_row_at(view, i)->cell[picture->column].amount, 0);
    picture->scale = (WIDTH - 2 * MARGIN) / fmax(whole, 1);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        uint32_t shared = i ? view_shared_depth(view_row_at(view, i - 1), row) : 0;
        close_boxes(picture, open, shared, sums);
        g_array_set_size(open, row->depth);
        for (uint32_t level = shared; level < row->depth; level++)
            g_array_index(open, struct box, level) = (struct box){
                row->frame[level], level, sums[picture->column].amount, {sums[0], sums[1]}};
        for (unsigned column = 0; column <= picture->column; column++) {
            if (row->cell[column].amount > 0)
                view_cell_add(&sums[column], row->cell[column]);
        }
    }
    close_boxes(picture, open, 0, sums);
}

/** One deep sample should not make the picture mostly empty. */
static void cut_towers(struct picture *picture)
{
    uint32_t all = 0, wide = 0;
    for (uint32_t i = 0; i < picture->boxes->len; i++) {
        const struct box *box = &g_array_index(picture->boxes, struct box, i);
        all = MAX(all, box->level + 1);
        if ((double)box->cell[picture->column].amount * picture->scale >= TOWER_WIDTH)
            wide = MAX(wide, box->level + 1);
    }
    picture->is_cut = wide > 0 && all > wide + 2 * TOWER_LEVELS;
    picture->levels = picture->is_cut ? wide + TOWER_LEVELS : all;
}

/** 0 if it is within sampling noise. */
static double change_of(const struct picture *picture, const struct box *box)
{
    struct change change = compare_cells(picture->view, picture->basis, box->cell[0], box->cell[1]);
    return fabs(change.size) > COMPARE_BOX_THRESHOLD * change.deviation ? change.size : 0;
}

static uint32_t color_of(const struct picture *picture, const struct box *box)
{
    const struct view_frame *frame = view_frame_at(picture->view, box->frame);
    if (!picture->is_difference)
        return palette_frame(frame->kind, frame->name);
    return palette_change(change_of(picture, box) / fmax(picture->largest_change, DBL_MIN));
}

/** Writes printable text, cut to `room` characters. */
static void write_text(FILE *stream, const char *text, long room)
{
    bool is_cut = g_utf8_strlen(text, -1) > room;
    g_autofree char *kept = is_cut ? g_utf8_substring(text, 0, room - 1) : g_strdup(text);
    // U+FFFE and U+FFFF are valid in UTF-8 but not in XML.
    for (char *at = kept; (at = strstr(at, "\xef\xbf")); at += 2) {
        if (at[2] == '\xbe' || at[2] == '\xbf')
            at[2] = '\xbd';
    }
    g_autofree char *escaped = g_markup_escape_text(kept, -1);
    fprintf(stream, "%s%s", escaped, is_cut ? "\u2026" : "");
}

static void write_figures(const struct picture *picture, const struct box *box)
{
    const struct view *view = picture->view;
    for (unsigned column = 0; column <= picture->column; column++) {
        int64_t amount = box->cell[column].amount;
        fprintf(picture->stream, "%s%s%s, %.2f%%", column ? " before; " : " (",
                measure_text(view->column[column], amount).text,
                measure_lacks_unit(view->column[column].profile) ? " samples" : "",
                view_percent(view, column, amount));
    }
    fputs(picture->is_difference ? " after)" : ")", picture->stream);
}

static void write_box(const struct picture *picture, const struct box *box)
{
    if (box->level >= picture->levels)
        return;
    FILE *stream = picture->stream;
    const char *name = view_frame_at(picture->view, box->frame)->name;
    double x = MARGIN + (double)box->start * picture->scale;
    double width = (double)box->cell[picture->column].amount * picture->scale;
    uint64_t y = HEADER + (uint64_t)(picture->levels - 1 - box->level) * ROW;
    fputs("<g><title>", stream);
    write_text(stream, name, LONG_MAX);
    write_figures(picture, box);
    fprintf(stream,
            "</title><rect x=\"%.1f\" y=\"%lu\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>", x,
            y, width > 3 ? width - 0.5 : width, ROW - 1, color_of(picture, box));
    long room = (long)((width - 2 * PADDING) / CHARACTER);
    if (room >= 3) {
        fprintf(stream, "<text x=\"%.1f\" y=\"%lu\">", x + PADDING, y + ROW - 5);
        write_text(stream, name, room);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void write_legend_entry(FILE *stream, double *x, uint64_t y, uint32_t color,
                               const char *name)
{
    fprintf(stream,
            "<circle cx=\"%.1f\" cy=\"%lu\" r=\"5\" fill=\"#%06x\"/>"
            "<text x=\"%.1f\" y=\"%lu\">%s</text>\n",
            *x + 5, y - 4, color, *x + 14, y, name);
    *x += 30 + CHARACTER * (double)strlen(name);
}

static void write_legend(const struct picture *picture, uint64_t y)
{
    double x = MARGIN;
    if (picture->is_difference) {
        write_legend_entry(picture->stream, &x, y, palette_change(1), "grew");
        write_legend_entry(picture->stream, &x, y, palette_change(-1), "shrank");
        write_legend_entry(
            picture->stream, &x, y, palette_change(0),
            "within sampling noise. Widths are those after: what vanished is not drawn.");
        return;
    }
    bool present[FRAME_KIND_COUNT] = {0};
    for (uint32_t i = 0; i < picture->boxes->len; i++)
        present[view_frame_at(picture->view, g_array_index(picture->boxes, struct box, i).frame)
                    ->kind] = true;
    for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
        if (present[kind])
            write_legend_entry(picture->stream, &x, y, palette_frame(kind, NULL),
                               palette_kind_name(kind));
    }
}

/** Takes over `bytes`. */
static void write_caption(FILE *stream, int y, const char *style, char *bytes)
{
    g_autofree char *owned = bytes, *text = text_printable(owned);
    fprintf(stream, "<text x=\"%d\" y=\"%d\" font-family=\"sans-serif\" %s>", MARGIN, y, style);
    write_text(stream, text, 130);
    fputs("</text>\n", stream);
}

void svg_write(const struct document *document, FILE *stream)
{
    struct view_options options = document->shown;
    options.by_kind = !document->before.profile;
    SCOPED(view_guard) struct view *view = document_view(document, options);
    view_sort_as_tree(view);
    enum compare_basis basis = compare_resolve(document->basis, document->measure);
    g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(struct box));
    struct picture picture = {stream, view,           view->column_count - 1,
                              boxes,  .basis = basis, .is_difference = document->before.profile};
    lay_out(&picture);
    cut_towers(&picture);
    for (uint32_t i = 0; picture.is_difference && i < boxes->len; i++)
        picture.largest_change =
            fmax(picture.largest_change,
                 fabs(change_of(&picture, &g_array_index(boxes, struct box, i))));

    uint64_t height = HEADER + (uint64_t)picture.levels * ROW + FOOTER;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%lu\" "
            "viewBox=\"0 0 %d %lu\" font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" "
            "font-size=\"11\" fill=\"#1c1f24\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    write_caption(stream, 24, "font-size=\"16\" font-weight=\"bold\"", document_title(document));
    write_caption(stream, 42, "font-size=\"12\" fill=\"#5b6470\"",
                  picture.is_difference ? compare_describe_totals(view)
                                        : measure_describe(document->measure));
    for (uint32_t i = 0; i < boxes->len; i++)
        write_box(&picture, &g_array_index(boxes, struct box, i));
    write_legend(&picture, height - MARGIN);
    if (picture.is_cut)
        fprintf(
            stream,
            "<text x=\"%d\" y=\"%lu\" text-anchor=\"end\">thin towers are cut at the top</text>\n",
            WIDTH - MARGIN, height - MARGIN);
    fputs("</svg>\n", stream);
}
