#pragma once

#include "base/attributes.h"

#include <stddef.h>
#include <stdint.h>

/**
 * Follows many amounts over time, in space that does not grow with the time, and tells those that
 * keep growing from those that rose once or only come and go.
 */
struct growth;

struct growth *growth_create(void);

/** Accepts NULL. */
void growth_destroy(struct growth *growth);
DEFINE_GUARD(growth, growth_destroy)

/** Notes every amount at `time`. `count` may rise from call to call; earlier amounts were 0. */
void growth_note(struct growth *growth, int64_t time, const double *amounts, size_t count);

/**
 * The rate at which an amount grows, if it rose throughout the later part of the time and is still
 * rising; else 0. `noise` is the least rise that is more than chance.
 */
double growth_per_minute(const struct growth *growth, size_t index, double noise);

/* The history that is kept. Points are in order of time. */
unsigned growth_point_count(const struct growth *growth);
int64_t growth_time_at(const struct growth *growth, unsigned point);
double growth_amount_at(const struct growth *growth, unsigned point, size_t index);
