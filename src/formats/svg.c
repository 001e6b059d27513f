#include "base/text.h"
#include "formats/format.h"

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
    double scale; // Pixels for an amount of one.
    // Only in a difference:
    enum compare_basis basis;
    GArray *changes;
    double largest_change;
};

struct color {
    double hue, saturation, lightness;
};

static const struct {
    const char *name;
    struct color color;
} KINDS[FRAME_KIND_COUNT] = {
    [FRAME_KIND_NATIVE] = {"native", {28, 88, 70}},
    [FRAME_KIND_JIT] = {"JIT", {125, 42, 68}},
    [FRAME_KIND_INLINED] = {"inlined", {188, 52, 72}},
    [FRAME_KIND_KERNEL] = {"kernel", {275, 50, 80}},
    [FRAME_KIND_UNNAMED] = {"no name", {30, 24, 76}},
    [FRAME_KIND_MARK] = {"marker", {220, 6, 82}},
    [FRAME_KIND_GROUP] = {"process or thread", {222, 52, 82}},
};
static const struct color GREW = {4, 85, 66}, SHRANK = {215, 85, 66}, UNCHANGED = {220, 6, 88};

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
        picture->levels = MAX(picture->levels, i + 1);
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

static double change_of(const struct picture *picture, const struct box *box)
{
    return compare_cells(picture->view, picture->basis, box->cell[0], box->cell[1]).size;
}

static struct color color_of(const struct picture *picture, const struct box *box)
{
    const struct view_frame *frame = view_frame_at(picture->view, box->frame);
    if (!picture->changes) {
        struct color color = KINDS[frame->kind].color;
        uint32_t hash = g_str_hash(frame->name) * 2654435761U;
        color.hue += (hash >> 24) / 255.0 * 28 - 14;
        color.lightness += (hash >> 16 & 0xff) / 255.0 * 8 - 4;
        return color;
    }
    double change = change_of(picture, box);
    if (change == 0 ||
        !g_array_index(picture->changes, struct function_change, box->frame).total_is_real)
        return UNCHANGED;
    struct color color = change > 0 ? GREW : SHRANK;
    color.lightness += 22 * (1 - sqrt(fabs(change) / picture->largest_change));
    return color;
}

// Not every program that draws SVG knows hsl().
static unsigned to_rgb(struct color color)
{
    double lightness = color.lightness / 100;
    double reach = color.saturation / 100 * fmin(lightness, 1 - lightness);
    unsigned rgb = 0;
    for (int channel = 0; channel < 3; channel++) {
        double turn = fmod(12 - 4 * channel + color.hue / 30 + 12, 12);
        double level = lightness - reach * fmax(-1, fmin(fmin(turn - 3, 9 - turn), 1));
        rgb = rgb << 8 | (unsigned)lround(255 * level);
    }
    return rgb;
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
    fputs(picture->changes ? " after)" : ")", picture->stream);
}

static void write_box(const struct picture *picture, const struct box *box)
{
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
            y, width > 3 ? width - 0.5 : width, ROW - 1, to_rgb(color_of(picture, box)));
    long room = (long)((width - 2 * PADDING) / CHARACTER);
    if (room >= 3) {
        fprintf(stream, "<text x=\"%.1f\" y=\"%lu\">", x + PADDING, y + ROW - 5);
        write_text(stream, name, room);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void write_legend_entry(FILE *stream, double *x, uint64_t y, struct color color,
                               const char *name)
{
    fprintf(stream,
            "<circle cx=\"%.1f\" cy=\"%lu\" r=\"5\" fill=\"#%06x\"/>"
            "<text x=\"%.1f\" y=\"%lu\">%s</text>\n",
            *x + 5, y - 4, to_rgb(color), *x + 14, y, name);
    *x += 30 + CHARACTER * (double)strlen(name);
}

static void write_legend(const struct picture *picture, uint64_t y)
{
    double x = MARGIN;
    if (picture->changes) {
        write_legend_entry(picture->stream, &x, y, GREW, "grew");
        write_legend_entry(picture->stream, &x, y, SHRANK, "shrank");
        write_legend_entry(
            picture->stream, &x, y, UNCHANGED,
            "within sampling noise. Widths are those after: what vanished is not drawn.");
        return;
    }
    bool present[FRAME_KIND_COUNT] = {0};
    for (uint32_t i = 0; i < picture->boxes->len; i++)
        present[view_frame_at(picture->view, g_array_index(picture->boxes, struct box, i).frame)
                    ->kind] = true;
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++) {
        if (present[kind])
            write_legend_entry(picture->stream, &x, y, KINDS[kind].color, KINDS[kind].name);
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
    g_autoptr(GArray) changes = document->before.profile ? compare_functions(view, basis) : NULL;
    struct picture picture = {stream, view,           view->column_count - 1,
                              boxes,  .basis = basis, .changes = changes};
    lay_out(&picture);
    for (uint32_t i = 0; changes && i < boxes->len; i++)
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
                  changes ? compare_describe_totals(view) : measure_describe(document->measure));
    for (uint32_t i = 0; i < boxes->len; i++)
        write_box(&picture, &g_array_index(boxes, struct box, i));
    write_legend(&picture, height - MARGIN);
    fputs("</svg>\n", stream);
}
