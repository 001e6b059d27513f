#include "analysis/view.h"

#include <string.h>

/** The byte of a folded line at `name[offset]`, where `name` is the frame at `level`. */
static unsigned char line_byte(const struct view_row *row, uint32_t level, const char *name,
                               size_t offset)
{
    if (name[offset])
        return (unsigned char)name[offset];
    return level + 1 < row->depth ? ';' : '\0';
}

static int compare_as_text(const void *left, const void *right, void *view)
{
    const struct view_row *a = *(void *const *)left, *b = *(void *const *)right;
    uint32_t level = view_shared_depth(a, b);
    if (level == a->depth || level == b->depth)
        return COMPARE(a->depth, b->depth);
    const char *a_name = view_frame_at(view, a->frame[level])->name;
    const char *b_name = view_frame_at(view, b->frame[level])->name;
    size_t offset = 0;
    while (a_name[offset] && a_name[offset] == b_name[offset])
        offset++;
    return line_byte(a, level, a_name, offset) - line_byte(b, level, b_name, offset);
}

static int compare_as_tree(const void *left, const void *right, void *view)
{
    const struct view_row *a = *(void *const *)left, *b = *(void *const *)right;
    uint32_t level = view_shared_depth(a, b);
    if (level == a->depth || level == b->depth)
        return COMPARE(a->depth, b->depth);
    const struct view_frame *a_frame = view_frame_at(view, a->frame[level]);
    const struct view_frame *b_frame = view_frame_at(view, b->frame[level]);
    int order = strcmp(a_frame->name, b_frame->name);
    return order ? order : COMPARE(a_frame->kind, b_frame->kind);
}

void view_sort_as_text(struct view *view)
{
    g_ptr_array_sort_with_data(view->rows, compare_as_text, view);
}

void view_sort_as_tree(struct view *view)
{
    g_ptr_array_sort_with_data(view->rows, compare_as_tree, view);
}

void view_append_stack(const struct view *view, const struct view_row *row, const char *separator,
                       GString *text)
{
    for (uint32_t level = 0; level < row->depth; level++) {
        if (level > 0)
            g_string_append(text, separator);
        g_string_append(text, view_frame_at(view, row->frame[level])->name);
    }
}

double view_percent(const struct view *view, unsigned column, int64_t amount)
{
    int64_t total = view->total[column].amount;
    return total ? 100 * (double)amount / (double)total : 0;
}
