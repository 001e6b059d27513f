#include "profile/table.h"

#include <string.h>

enum {
    FIRST_BLOCK = 1 << 10,
    LARGEST_BLOCK = 1 << 20,
};

// The entry lies just before its row, and the key just after.
struct row {
    uint32_t hash, id;
    uint32_t key_size, is_probe;
};

struct probe {
    struct row row;
    const void *key;
};

struct table {
    GHashTable *rows;
    GPtrArray *entries;
    // Rows are cut from blocks: a profile has millions, and frees them all at once.
    GPtrArray *blocks;
    char *spare;
    size_t spare_size, block_size;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

// A word at a time: GLib's hashes take a byte at a time, and stacks and names are long.
static uint32_t hash_bytes(const unsigned char *bytes, size_t size)
{
    uint64_t hash = size, word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *bytes++;
    return (uint32_t)mix(mix(hash, word), 0);
}

static const void *key_of(const struct row *row)
{
    return row->is_probe ? ((const struct probe *)row)->key : row + 1;
}

static guint hash_row(const void *row)
{
    return ((const struct row *)row)->hash;
}

static gboolean rows_equal(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->key_size == b->key_size && memcmp(key_of(a), key_of(b), a->key_size) == 0;
}

static size_t aligned(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static char *allocate(struct table *table, size_t size)
{
    if (size > table->spare_size) {
        table->block_size = CLAMP(2 * table->block_size, FIRST_BLOCK, LARGEST_BLOCK);
        table->spare_size = MAX(size, table->block_size);
        table->spare = g_malloc0(table->spare_size);
        g_ptr_array_add(table->blocks, table->spare);
    }
    table->spare_size -= size;
    table->spare += size;
    return table->spare - size;
}

struct table *table_create(void)
{
    struct table *table = g_new0(struct table, 1);
    table->rows = g_hash_table_new(hash_row, rows_equal);
    table->entries = g_ptr_array_new();
    table->blocks = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void table_destroy(struct table *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->rows);
    g_ptr_array_unref(table->entries);
    g_ptr_array_unref(table->blocks);
    g_free(table);
}

GPtrArray *table_entries(const struct table *table)
{
    return table->entries;
}

struct table_row table_add(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
    struct probe probe = {
        .row = {hash_bytes(key, key_size), table->entries->len, (uint32_t)key_size, true},
        .key = key_size ? key : "",
    };
    struct row *row = g_hash_table_lookup(table->rows, &probe);
    if (row)
        return (struct table_row){row->id, row + 1, NULL};

    char *entry = allocate(table, aligned(entry_size) + sizeof *row + aligned(key_size));
    row = (struct row *)(entry + aligned(entry_size));
    *row = probe.row;
    row->is_probe = false;
    memcpy(row + 1, probe.key, key_size);
    g_hash_table_add(table->rows, row);
    g_ptr_array_add(table->entries, entry);
    return (struct table_row){row->id, row + 1, entry};
}
