#include "symbols/dwarf_units.h"

#include "symbols/dwarf_ranges.h"

// The header of a set in .debug_aranges, for 32-bit DWARF and 64-bit addresses.
enum {
    SET_UNIT_AT = 6,
    SET_ADDRESS_SIZE_AT = 10,
    SET_RANGES_AT = 16,
};

/* The indexes lead to the offsets of unit headers. */
struct dwarf_units {
    struct dwarf_file *file;
    struct range_index *listed; // From .debug_aranges.
    size_t listed_count;
    struct range_index *all; // From the units themselves. Read at the first miss.
    bool met_damage;
};

/** Not by dwarf_getaranges, which sets up every unit of the file: libc has 4,000. */
struct dwarf_units *dwarf_units_create(struct dwarf_file *file)
{
    struct dwarf_units *units = g_new0(struct dwarf_units, 1);
    units->file = file;
    g_autoptr(GArray) ranges = dwarf_ranges_create();
    struct span rest = dwarf_file_aranges(file), set;
    for (; (set = span_part(rest, 0, 4 + (uint64_t)span_u32(rest, 0))).size;
         rest = span_from(rest, set.size)) {
        if ((span_u32(set, SET_ADDRESS_SIZE_AT) & 0xffff) != sizeof(uint64_t))
            continue;
        units->listed_count++;
        for (size_t at = SET_RANGES_AT; at < set.size; at += 2 * sizeof(uint64_t))
            dwarf_ranges_add(ranges, span_u64(set, at),
                             span_u64(set, at) + span_u64(set, at + sizeof(uint64_t)),
                             span_u32(set, SET_UNIT_AT));
    }
    units->listed = dwarf_ranges_index(ranges);
    return units;
}

void dwarf_units_destroy(struct dwarf_units *units)
{
    if (!units)
        return;
    range_index_destroy(units->listed);
    range_index_destroy(units->all);
    g_free(units);
}

static bool are_all_listed(const struct dwarf_units *units)
{
    Dwarf *whole = dwarf_file_whole(units->file);
    size_t count = 0;
    int end = 0;
    for (Dwarf_Off at = 0; count <= units->listed_count &&
                           !(end = dwarf_nextcu(whole, at, &at, NULL, NULL, NULL, NULL));)
        count++;
    return end > 0 && count == units->listed_count;
}

/** Clang lists none of its units. */
static struct range_index *index_all(struct dwarf_units *units)
{
    g_autoptr(GArray) ranges = dwarf_ranges_create();
    Dwarf_CU *at = NULL;
    Dwarf_Die unit;
    int end = are_all_listed(units);
    while (!end && !(end = dwarf_get_units(dwarf_file_whole(units->file), at, &at, NULL, NULL,
                                           &unit, NULL)))
        if (unit.addr)
            dwarf_ranges_add_entry(ranges, &unit, dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit));
    units->met_damage |= end < 0;
    return dwarf_ranges_index(ranges);
}

bool dwarf_units_at(struct dwarf_units *units, uint64_t address, Dwarf_Die *unit)
{
    struct code_range range;
    if (!range_index_at(units->listed, address, 0, &range)) {
        if (!units->all)
            units->all = index_all(units);
        if (!range_index_at(units->all, address, 0, &range))
            return false;
    }
    bool is_readable = dwarf_file_unit(units->file, range.record, unit);
    units->met_damage |= !is_readable;
    return is_readable;
}

bool dwarf_units_met_damage(const struct dwarf_units *units)
{
    return units->met_damage;
}
