#include "formats/format.h"

#include <inttypes.h>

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

void folded_write(const struct document *document, FILE *stream)
{
    struct view_options options = document->shown;
    options.folded = true;
    SCOPED(view_guard) struct view *view = view_create(&options, &document->measure, 1);
    view_sort_as_text(view);
    g_autofree int64_t *owed_to_leaf = g_new0(int64_t, view->frames->len);
    struct rounding rounding = {measure_count_size(document->measure), 0, owed_to_leaf};
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < view->rows->len && !ferror(stream); i++) {
        const struct view_row *row = view_row_at(view, i);
        int64_t count = round_amount(&rounding, row, MAX(row->cell[0].amount, 0));
        if (count == 0)
            continue;
        view_append_stack(view, row, ";", g_string_truncate(line, 0));
        fwrite(line->str, 1, line->len, stream);
        fprintf(stream, " %" PRId64 "\n", count);
    }
}
