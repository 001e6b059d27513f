#pragma once

#include "base/attributes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The functions that one ELF file names. It does not change, so any thread may read it. */
struct symbol_table;

struct symbol {
    const char *name; // The linkage name. Lives as long as the table.
    uint64_t start, size;
    bool size_is_guess; // It came without one, so it reaches to the next symbol.
    bool is_ifunc;      // The code at `start` only picks an implementation.
};

/**
 * Reads `.symtab`, `.dynsym`, the PLT and Go's `.gopclntab` from the bytes of an ELF file, which
 * must outlive the table. A damaged file gives fewer names, or none.
 */
struct symbol_table *symbol_table_read(const uint8_t *bytes, size_t size);

/** Accepts NULL. */
void symbol_table_destroy(struct symbol_table *table);

/**
 * Finds the function that holds `address`; the nearest one below it does not count. Among aliases,
 * it gives the one that programs call: `read`, not `__GI___libc_read`.
 */
MUST_CHECK bool symbol_table_at(const struct symbol_table *table, uint64_t address,
                                struct symbol *symbol);

/** Finds a defined function by its linkage name, which may be any of its aliases. */
MUST_CHECK bool symbol_table_named(const struct symbol_table *table, const char *name,
                                   struct symbol *symbol);
