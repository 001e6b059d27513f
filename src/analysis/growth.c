#include "analysis/growth.h"

#include "base/clock.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    MOST_POINTS = 48,
    PARTS = 5,
    RISING_PARTS = 3, // The last ones. A leak may begin after the watching did.
};

struct point {
    int64_t time;
    size_t count;
    float amount[];
};

struct growth {
    GPtrArray *points; // About `spacing` apart, but for the last, which is the latest.
    int64_t spacing;
};

struct growth *growth_create(void)
{
    struct growth *growth = g_new0(struct growth, 1);
    growth->points = g_ptr_array_new_with_free_func(g_free);
    return growth;
}

void growth_destroy(struct growth *growth)
{
    if (growth)
        g_ptr_array_unref(growth->points);
    g_free(growth);
}

unsigned growth_point_count(const struct growth *growth)
{
    return growth->points->len;
}

int64_t growth_time_at(const struct growth *growth, unsigned point)
{
    return ((const struct point *)growth->points->pdata[point])->time;
}

double growth_amount_at(const struct growth *growth, unsigned point, size_t index)
{
    const struct point *noted = growth->points->pdata[point];
    return index < noted->count ? noted->amount[index] : 0;
}

void growth_note(struct growth *growth, int64_t time, const double *amounts, size_t count)
{
    GPtrArray *points = growth->points;
    if (points->len >= 2 &&
        growth_time_at(growth, points->len - 1) - growth_time_at(growth, points->len - 2) <
            growth->spacing)
        g_ptr_array_remove_index(points, points->len - 1);
    if (points->len == MOST_POINTS) {
        for (unsigned point = 1; point < points->len; point++)
            g_ptr_array_remove_index(points, point);
        growth->spacing = (time - growth_time_at(growth, 0)) / points->len;
    }
    struct point *point = g_malloc(sizeof *point + count * sizeof *point->amount);
    *point = (struct point){time, count};
    for (size_t index = 0; index < count; index++)
        point->amount[index] = (float)amounts[index];
    g_ptr_array_add(points, point);
}

static int by_value(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/** A median, which a passing peak does not move. */
static double level_of_part(const struct growth *growth, unsigned part, size_t index)
{
    double amounts[MOST_POINTS];
    unsigned count = 0, all = growth->points->len;
    for (unsigned point = part * all / PARTS; point < (part + 1) * all / PARTS; point++)
        amounts[count++] = growth_amount_at(growth, point, index);
    qsort(amounts, count, sizeof *amounts, by_value);
    return (amounts[count / 2] + amounts[(count - 1) / 2]) / 2;
}

static bool is_steady(const struct growth *growth, size_t index, double noise)
{
    double level[RISING_PARTS + 1];
    for (unsigned part = 0; part <= RISING_PARTS; part++)
        level[part] = level_of_part(growth, PARTS - 1 - RISING_PARTS + part, index);
    double rise = level[RISING_PARTS] - level[0];
    for (unsigned part = 0; part < RISING_PARTS; part++) {
        if (level[part + 1] - level[part] <= rise / RISING_PARTS / 4)
            return false;
    }
    return rise > noise && growth_amount_at(growth, growth->points->len - 1, index) >
                               level[RISING_PARTS] - rise / 2;
}

/** The least-squares slope from the start of the rise. */
static double slope(const struct growth *growth, size_t index)
{
    unsigned first = 0, count = growth->points->len;
    while (first + 2 < count && growth_amount_at(growth, first + 1, index) <= 0)
        first++;
    // What came at once, before the first look at it, is no part of the rate.
    first += first + 2 < count;
    double sum_t = 0, sum_a = 0, sum_tt = 0, sum_ta = 0, n = count - first;
    for (unsigned point = first; point < count; point++) {
        double t =
            (double)(growth_time_at(growth, point) - growth_time_at(growth, first)) / (60 * SECOND);
        double a = growth_amount_at(growth, point, index);
        sum_t += t;
        sum_a += a;
        sum_tt += t * t;
        sum_ta += t * a;
    }
    return (n * sum_ta - sum_t * sum_a) / (n * sum_tt - sum_t * sum_t);
}

double growth_per_minute(const struct growth *growth, size_t index, double noise)
{
    unsigned count = growth->points->len;
    return count >= PARTS && growth_amount_at(growth, count - 1, index) > 0 &&
                   is_steady(growth, index, noise)
               ? slope(growth, index)
               : 0;
}
