#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stdint.h>

/* Numbers as users type and read them. Each parser wants the whole text, and no sign. */

/** A decimal such as `5` or `2.5`. */
MUST_CHECK bool quantity_parse_number(const char *text, double *number);

/** `10`, `2.5s`, `500ms`, `250us`, `2m` or `1h`. A bare number is seconds. */
MUST_CHECK bool quantity_parse_time(const char *text, int64_t *nanoseconds);

/** `4096`, `512K`, `10M` or `1G`, in powers of 1024, with an optional `B` or `iB`. */
MUST_CHECK bool quantity_parse_bytes(const char *text, int64_t *bytes);

/** Returned by value, so that a call can stand in the arguments of printf. */
struct quantity_text {
    char text[32];
};

/** About three digits and a unit: `23.4 us`, `1.20 s`. */
struct quantity_text quantity_time(int64_t nanoseconds);

/** About three digits and a unit: `512 B`, `1.50 MiB`. */
struct quantity_text quantity_bytes(int64_t bytes);
