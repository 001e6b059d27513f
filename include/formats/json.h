#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* JSON for the formats that hold it. */

/** A JSON string of any bytes, made printable. */
json_t *json_printable(const char *bytes);

/** The same for bytes that it then g_frees. */
json_t *json_printable_take(char *bytes);

/** Writes `value` and releases it. No `<` is written as such, so it is safe within a page. */
void json_write_take(json_t *value, FILE *stream);

/**
 * Writes a number of an array, after a comma unless it `is_first`. Stacks have tens of millions,
 * too many to build as values first.
 */
void json_write_number(uint64_t number, bool is_first, FILE *stream);
