#pragma once

#include "code/range_index.h"

#include <elfutils/libdw.h>
#include <glib.h>

/* Gathers the code of DWARF entries in an array, to index it. A range's record is an offset. */

GArray *dwarf_ranges_create(void);
void dwarf_ranges_add(GArray *ranges, uint64_t start, uint64_t end, Dwarf_Off offset);
void dwarf_ranges_add_entry(GArray *ranges, Dwarf_Die *entry, Dwarf_Off offset);
struct range_index *dwarf_ranges_index(GArray *ranges);
