#include "analysis/functions.h"

#include <stdlib.h>
#include <string.h>

GArray *functions_tally(const struct view *view, unsigned column, uint32_t thread)
{
    GArray *costs = g_array_new(false, true, sizeof(struct function_cost));
    struct function_cost *cost = (void *)g_array_set_size(costs, view->frames->len)->data;
    for (uint32_t frame = 0; frame < costs->len; frame++)
        cost[frame].frame = frame;
    g_autofree uint32_t *counted_through = g_new0(uint32_t, costs->len); // A number of rows.
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        if (thread != ALL_THREADS && row->thread != thread)
            continue;
        view_cell_add(&cost[row->frame[row->depth - 1]].self, row->cell[column]);
        for (uint32_t level = 0; level < row->depth; level++) {
            uint32_t frame = row->frame[level];
            if (counted_through[frame] <= i)
                view_cell_add(&cost[frame].total, row->cell[column]);
            counted_through[frame] = i + 1;
        }
    }
    return costs;
}

struct ranking {
    const struct view *view;
    enum function_order order;
};

static int compare_costs(const void *left, const void *right, void *data)
{
    const struct function_cost *a = left, *b = right;
    const struct ranking *ranking = data;
    int by_self = COMPARE(llabs(b->self.amount), llabs(a->self.amount));
    int by_total = COMPARE(llabs(b->total.amount), llabs(a->total.amount));
    if (ranking->order == ORDER_BY_SELF && (by_self || by_total))
        return by_self ? by_self : by_total;
    if (ranking->order == ORDER_BY_TOTAL && (by_self || by_total))
        return by_total ? by_total : by_self;
    return strcmp(view_frame_at(ranking->view, a->frame)->name,
                  view_frame_at(ranking->view, b->frame)->name);
}

GArray *functions_rank(const struct view *view, unsigned column, uint32_t thread,
                       enum function_order order)
{
    GArray *costs = functions_tally(view, column, thread);
    for (uint32_t i = costs->len; i-- > 0;) {
        const struct function_cost *cost = &g_array_index(costs, struct function_cost, i);
        if (cost->total.amount == 0 && cost->self.amount == 0)
            g_array_remove_index_fast(costs, i);
    }
    g_array_sort_with_data(costs, compare_costs, &(struct ranking){view, order});
    return costs;
}
