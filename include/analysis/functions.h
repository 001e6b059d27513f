#pragma once

#include "analysis/view.h"

/** What one frame of a view costs. */
struct function_cost {
    uint32_t frame;
    struct view_cell self;  // As the leaf.
    struct view_cell total; // With its callees. Recursion counts once.
};

#define ALL_THREADS PROFILE_NONE

/**
 * Returns a struct function_cost for each frame, by its id, for the caller to unref. `thread`
 * is ALL_THREADS, or an index into the threads of a view that was made `by_thread`.
 */
GArray *functions_tally(const struct view *view, unsigned column, uint32_t thread);

enum function_order {
    ORDER_BY_SELF,
    ORDER_BY_TOTAL,
    ORDER_BY_NAME,
};

/** The same, sorted, and without the functions that cost nothing. */
GArray *functions_rank(const struct view *view, unsigned column, uint32_t thread,
                       enum function_order order);
