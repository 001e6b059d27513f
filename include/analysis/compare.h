#pragma once

#include "analysis/functions.h"

/* What changed between two profiles, and whether sampling alone could have made it so. */

/** The columns of a view that compares. */
enum {
    COLUMN_BEFORE,
    COLUMN_AFTER,
};

enum compare_basis {
    COMPARE_USUAL, // Amounts for heap profiles, shares for all others.
    COMPARE_SHARES,
    COMPARE_AMOUNTS,
};

/** Never returns COMPARE_USUAL. */
enum compare_basis compare_resolve(enum compare_basis basis, struct measure measure);

/** Refuses unlike kinds, and amounts when only one side has a unit. */
MUST_CHECK bool compare_check(struct measure before, struct measure after, enum compare_basis basis,
                              struct error *err);

/** A view of both, in which unnamed code that may have moved between builds is pooled. */
struct view *compare_view(struct view_options options, struct measure before, struct measure after);

struct change {
    double size;      // In points of share, or in the unit of the amounts.
    double deviation; // The standard deviation that sampling gives it.
};

struct change compare_cells(const struct view *view, enum compare_basis basis,
                            struct view_cell before, struct view_cell after);

/** How many deviations a change must be for one box of a flame graph to be coloured. */
#define COMPARE_BOX_THRESHOLD 3.0

/** The deviation of a change in share where it is largest, at a share of one half. */
double compare_worst_deviation(const struct view *view);

/**
 * Returns how many deviations a change must be to count, so that with the chance `risk` any of
 * `changes`, a GArray of struct change, counts and is above `limit` although nothing has changed.
 */
double compare_threshold(const GArray *changes, double limit, double risk);

struct function_change {
    struct function_cost before, after;
    struct change self, total;
    bool self_is_real, total_is_real; // Beyond sampling noise.
};

/** Returns a struct function_change for each frame, by its id, for the caller to unref. */
GArray *compare_functions(const struct view *view, enum compare_basis basis);

/** `grew`, `shrank`, `self grew`, `self shrank`, `noise` or `same`. */
const char *compare_verdict(const struct function_change *change);

/** Such as `total 1.20 s before, 1.50 s after (+25.0%)`, to g_free. */
char *compare_describe_totals(const struct view *view);
