#include "analysis/finding.h"

#include "analysis/compare.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    STACKS_BLAMED = 5,
    // A stack that is too deep to read keeps its root, the guilty frame and its leaf, with their
    // neighbours.
    READABLE_DEPTH = 14,
    NEAR_GUILTY = 2,
    NEAR_LEAF = 5,
};

static void culprit_destroy(void *data)
{
    struct culprit *culprit = data;
    g_free(culprit->figure);
    g_free(culprit->frames);
    g_free(culprit);
}

struct finding *finding_create(enum verdict verdict, char *rule, const char *found_format, ...)
{
    struct finding *finding = g_new(struct finding, 1);
    va_list arguments;
    va_start(arguments, found_format);
    *finding = (struct finding){verdict, rule, g_strdup_vprintf(found_format, arguments),
                                g_ptr_array_new_with_free_func(culprit_destroy),
                                g_ptr_array_new_with_free_func(culprit_destroy)};
    va_end(arguments);
    return finding;
}

void finding_destroy(struct finding *finding)
{
    g_free(finding->rule);
    g_free(finding->found);
    g_ptr_array_unref(finding->functions);
    g_ptr_array_unref(finding->stacks);
    g_free(finding);
}

void finding_add_culprit(GPtrArray *culprits, char *figure, char *frames)
{
    g_ptr_array_add(culprits, g_memdup2(&(struct culprit){figure, frames}, sizeof(struct culprit)));
}

uint32_t finding_marked_level(const struct view_row *row, const bool *marked)
{
    uint32_t level = 0;
    while (level < row->depth && !marked[row->frame[level]])
        level++;
    return level;
}

char *finding_share_text(const struct view *view, unsigned column, int64_t amount)
{
    return g_strdup_printf("%.1f%% (%s)", view_percent(view, column, amount),
                           measure_text(view->column[column], amount).text);
}

char *finding_growth_text(const struct view *view, int64_t before, int64_t after)
{
    g_autofree char *was = finding_share_text(view, COLUMN_BEFORE, before);
    g_autofree char *is = finding_share_text(view, COLUMN_AFTER, after);
    return g_strconcat(was, " to ", is, NULL);
}

static char *abridge(const struct view *view, const struct view_row *row, uint32_t guilty_level)
{
    GString *text = g_string_new(view_frame_at(view, row->frame[0])->name);
    bool skipping = false;
    for (uint32_t level = 1; level < row->depth; level++) {
        bool shown = row->depth <= READABLE_DEPTH || level + NEAR_LEAF >= row->depth ||
                     llabs((int64_t)level - guilty_level) <= NEAR_GUILTY;
        if (shown || !skipping)
            g_string_append_printf(text, ";%s",
                                   shown ? view_frame_at(view, row->frame[level])->name : "...");
        skipping = !shown;
    }
    return g_string_free(text, false);
}

static int64_t weight_of(const struct view *view, const struct view_row *row)
{
    return view->column_count == 1
               ? row->cell[0].amount
               : row->cell[COLUMN_AFTER].amount - row->cell[COLUMN_BEFORE].amount;
}

static int compare_weights(const void *left, const void *right, void *view)
{
    return COMPARE(weight_of(view, *(void *const *)right), weight_of(view, *(void *const *)left));
}

void finding_blame_stacks(struct finding *finding, const struct view *view, const bool *guilty)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        if (weight_of(view, row) > 0 && (!guilty || finding_marked_level(row, guilty) < row->depth))
            g_ptr_array_add(rows, view->rows->pdata[i]);
    }
    g_ptr_array_sort_with_data(rows, compare_weights, (void *)(uintptr_t)view);
    for (uint32_t i = 0; i < MIN(rows->len, STACKS_BLAMED); i++) {
        const struct view_row *row = rows->pdata[i];
        char *figure = view->column_count == 1
                           ? finding_share_text(view, 0, row->cell[0].amount)
                           : finding_growth_text(view, row->cell[COLUMN_BEFORE].amount,
                                                 row->cell[COLUMN_AFTER].amount);
        finding_add_culprit(finding->stacks, figure,
                            abridge(view, row, guilty ? finding_marked_level(row, guilty) : 0));
    }
}
