#pragma once

#include "code/elf_view.h"
#include "code/source_frame.h"
#include "code/symbol_table.h"

/** The table that the runtime of Go 1.18 and later needs, so that `strip` leaves it. Borrowed. */
struct go_table {
    uint64_t function_count; // 0 if the file has no table.
    uint64_t text;
    unsigned instruction_size;
    bool has_start_lines; // Go 1.20 added a field to each function and to each inlined call.
    struct span names, units, files, steps, functions, function_data;
};

struct go_table go_table_read(const struct elf_view *view);

/** In order of address. A damaged entry has no name or no size. */
struct symbol go_table_function(const struct go_table *table, uint64_t index);

/** Gives no frames if `address` is not in a Go function. The strings are the file's own bytes. */
void go_table_frames(const struct go_table *table, uint64_t address, struct source_frames *frames);
