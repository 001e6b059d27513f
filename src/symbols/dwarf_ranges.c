#include "symbols/dwarf_ranges.h"

GArray *dwarf_ranges_create(void)
{
    return g_array_new(false, false, sizeof(struct code_range));
}

void dwarf_ranges_add(GArray *ranges, uint64_t start, uint64_t end, Dwarf_Off offset)
{
    struct code_range range = {.start = start, .record = offset, .size = (uint32_t)(end - start)};
    // Code that the linker dropped stays in DWARF, at address 0 or 1 or at the very top.
    if (start > 1 && start < end && end - start <= UINT32_MAX && end < UINT64_MAX)
        g_array_append_val(ranges, range);
}

void dwarf_ranges_add_entry(GArray *ranges, Dwarf_Die *entry, Dwarf_Off offset)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        dwarf_ranges_add(ranges, start, end, offset);
}

struct range_index *dwarf_ranges_index(GArray *ranges)
{
    struct range_index *index = range_index_create();
    range_index_add(index, (void *)ranges->data, ranges->len, 1);
    return index;
}
