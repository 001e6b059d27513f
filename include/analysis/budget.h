#pragma once

#include "analysis/measure.h"

/* A limit on a profile's total, as the user types it: `2s`, `10M`, `5000` or `120%`. */

/** True if `text` is a limit for some kind of profile. */
bool budget_is_valid(const char *text);

/** True if it is a percentage of a baseline's total. */
bool budget_is_relative(const char *text);

/** Gives the limit in the unit of `measure`. `baseline` is read only if `text` is relative. */
MUST_CHECK bool budget_resolve(const char *text, struct measure measure, struct measure baseline,
                               int64_t *limit, struct error *err);
