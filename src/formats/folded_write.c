#include "formats/format.h"

#include <inttypes.h>
#include <math.h>

/**
 * Turns amounts into whole counts. What rounding takes from one line it gives to the next ones,
 * so the total, and any run of sorted lines such as a function with its callees, stay true.
 * Leaves keep accounts of their own, or two that take turns would always be rounded the same way.
 */
struct rounding {
    int64_t count_size;
    int64_t owed;
    int64_t *owed_to_leaf; // By frame.
};

static int64_t round_amount(struct rounding *rounding, const struct view_row *row, int64_t amount)
{
    int64_t size = rounding->count_size, rest = amount % size;
    int64_t *owed_to_leaf = &rounding->owed_to_leaf[row->frame[row->depth - 1]];
    int64_t owed = rounding->owed + rest;
    bool up = rest > 0 && (owed >= size || (owed > 0 && owed + *owed_to_leaf >= size - size / 2));
    rest -= up ? size : 0;
    rounding->owed += rest;
    *owed_to_leaf += rest;
    return amount / size + up;
}

/** What a column's amounts are multiplied by, so that the two columns can be compared. */
static double scale_of(const struct document *document, const struct view *view, unsigned column)
{
    if (!document->before.profile || column == COLUMN_AFTER)
        return 1;
    int64_t was = view->total[COLUMN_BEFORE].amount, is = view->total[COLUMN_AFTER].amount;
    if (document->basis == COMPARE_SHARES && was > 0 && is > 0)
        return (double)is / (double)was;
    return measure_unit(document->before) == measure_unit(document->measure)
               ? 1
               : (double)measure_count_size(document->measure) /
                     (double)measure_count_size(document->before);
}

/** Returns the count of each row, to g_free. */
static int64_t *count_column(const struct document *document, const struct view *view,
                             unsigned column)
{
    int64_t *counts = g_new(int64_t, view->rows->len);
    g_autofree int64_t *owed_to_leaf = g_new0(int64_t, view->frames->len);
    struct rounding rounding = {measure_count_size(document->measure), 0, owed_to_leaf};
    double scale = scale_of(document, view, column);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        int64_t amount = MAX(row->cell[column].amount, 0);
        if (scale != 1)
            amount = llround(fmin((double)amount * scale, PROFILE_MAX_MAGNITUDE));
        counts[i] = round_amount(&rounding, row, amount);
    }
    return counts;
}

void folded_write(const struct document *document, FILE *stream)
{
    struct view_options options = document->shown;
    options.folded = true;
    SCOPED(view_guard) struct view *view = document_view(document, options);
    view_sort_as_text(view);
    g_autofree int64_t *first = count_column(document, view, 0);
    g_autofree int64_t *second = view->column_count > 1 ? count_column(document, view, 1) : NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < view->rows->len && !ferror(stream); i++) {
        if (first[i] == 0 && (!second || second[i] == 0))
            continue;
        view_append_stack(view, view_row_at(view, i), ";", g_string_truncate(line, 0));
        fwrite(line->str, 1, line->len, stream);
        fprintf(stream, " %" PRId64, first[i]);
        if (second)
            fprintf(stream, " %" PRId64, second[i]);
        fputc('\n', stream);
    }
}
