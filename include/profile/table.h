#pragma once

#include "base/attributes.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/** Numbers distinct runs of bytes in order of arrival, and keeps an entry for each. */
struct table;

struct table_row {
    uint32_t id;
    const void *key; // The table's copy. It never moves, and nor does the entry.
    void *fresh;     // If the key was new, its zeroed entry, for the caller to fill. Else NULL.
};

struct table *table_create(void);
void table_destroy(struct table *table);
DEFINE_GUARD(table, table_destroy)

/** The entries by id. Borrowed. */
GPtrArray *table_entries(const struct table *table);

/** Finds or adds `key`, which must hold no padding. Entries and keys are 8-byte aligned. */
struct table_row table_add(struct table *table, const void *key, size_t key_size,
                           size_t entry_size);
