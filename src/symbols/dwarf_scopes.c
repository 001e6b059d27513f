#include "symbols/dwarf_scopes.h"

#include "code/range_index.h"

#include <dwarf.h>
#include <glib.h>

enum {
    MAX_NESTING = 1024
};

/** What to gather below an entry. */
enum search {
    SEARCH_FUNCTIONS,     // In namespaces, where nearly all are.
    SEARCH_ALL_FUNCTIONS, // GCC puts a lambda's code inside its class, inside another function.
    SEARCH_INLINED,       // The calls inlined directly into a function or an inlined call.
    SEARCH_COUNT
};

struct dwarf_scopes {
    Dwarf *dwarf;
    struct range_index *listed_units, *all_units;
    GHashTable *below[SEARCH_COUNT]; // From an entry's offset to a range index of entries.
    bool met_damage;
};

struct dwarf_scopes *dwarf_scopes_create(Dwarf *dwarf)
{
    struct dwarf_scopes *scopes = g_new0(struct dwarf_scopes, 1);
    scopes->dwarf = dwarf;
    for (enum search search = 0; search < SEARCH_COUNT; search++)
        scopes->below[search] =
            g_hash_table_new_full(NULL, NULL, NULL, (void *)range_index_destroy);
    return scopes;
}

void dwarf_scopes_destroy(struct dwarf_scopes *scopes)
{
    if (!scopes)
        return;
    range_index_destroy(scopes->listed_units);
    range_index_destroy(scopes->all_units);
    for (enum search search = 0; search < SEARCH_COUNT; search++)
        g_hash_table_unref(scopes->below[search]);
    g_free(scopes);
}

/** Code that the linker dropped stays in DWARF, at address 0 or 1 or at the very top. */
static void add_range(GArray *ranges, uint64_t start, uint64_t end, Dwarf_Off entry)
{
    struct code_range range = {.start = start, .record = entry, .size = (uint32_t)(end - start)};
    if (start > 1 && start < end && end - start <= UINT32_MAX && end < UINT64_MAX)
        g_array_append_val(ranges, range);
}

static void add_ranges_of(GArray *ranges, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        add_range(ranges, start, end, dwarf_dieoffset(entry));
}

static GArray *ranges_create(void)
{
    return g_array_new(false, false, sizeof(struct code_range));
}

static struct range_index *index_of(GArray *ranges)
{
    struct range_index *index = range_index_create();
    range_index_add(index, (void *)ranges->data, ranges->len, 1);
    return index;
}

static struct range_index *index_listed_units(Dwarf *dwarf)
{
    g_autoptr(GArray) ranges = ranges_create();
    Dwarf_Aranges *list;
    size_t count;
    if (dwarf_getaranges(dwarf, &list, &count) != 0)
        count = 0;
    for (size_t index = 0; index < count; index++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(list, index), &start, &size, &unit) == 0)
            add_range(ranges, start, start + size, unit);
    }
    return index_of(ranges);
}

static struct range_index *index_all_units(struct dwarf_scopes *scopes)
{
    g_autoptr(GArray) ranges = ranges_create();
    Dwarf_Die unit;
    int end;
    for (Dwarf_CU *at = NULL;
         !(end = dwarf_get_units(scopes->dwarf, at, &at, NULL, NULL, &unit, NULL));)
        if (unit.addr)
            add_ranges_of(ranges, &unit);
    scopes->met_damage |= end < 0;
    return index_of(ranges);
}

static bool entry_at(Dwarf *dwarf, const struct range_index *index, uint64_t address,
                     Dwarf_Die *entry)
{
    struct code_range range;
    return range_index_at(index, address, 0, &range) && dwarf_offdie(dwarf, range.record, entry);
}

bool dwarf_scopes_met_damage(const struct dwarf_scopes *scopes)
{
    return scopes->met_damage;
}

bool dwarf_scopes_unit(struct dwarf_scopes *scopes, uint64_t address, Dwarf_Die *unit)
{
    if (!scopes->listed_units)
        scopes->listed_units = index_listed_units(scopes->dwarf);
    if (entry_at(scopes->dwarf, scopes->listed_units, address, unit))
        return true;
    // Clang lists nothing in .debug_aranges.
    if (!scopes->all_units)
        scopes->all_units = index_all_units(scopes);
    return entry_at(scopes->dwarf, scopes->all_units, address, unit);
}

static bool should_enter(int tag, enum search search)
{
    if (search == SEARCH_INLINED)
        return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    return tag == DW_TAG_namespace || tag == DW_TAG_module ||
           (search == SEARCH_ALL_FUNCTIONS &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type));
}

struct gathering {
    enum search search;
    GArray *ranges;
    Dwarf_Off reached; // It only grows, so damaged links cannot make us read an entry twice.
};

/** Returns false at damage. */
static bool gather(struct gathering *gathering, Dwarf_Die *parent, unsigned depth)
{
    int wanted =
        gathering->search == SEARCH_INLINED ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
    Dwarf_Die entry;
    int end = depth < MAX_NESTING ? dwarf_child(parent, &entry) : -1;
    for (; !end; end = dwarf_siblingof(&entry, &entry)) {
        if (dwarf_dieoffset(&entry) <= gathering->reached)
            return false;
        gathering->reached = dwarf_dieoffset(&entry);
        int tag = dwarf_tag(&entry);
        if (tag == wanted &&
            (dwarf_hasattr(&entry, DW_AT_low_pc) || dwarf_hasattr(&entry, DW_AT_ranges)))
            add_ranges_of(gathering->ranges, &entry);
        if (should_enter(tag, gathering->search) && !gather(gathering, &entry, depth + 1))
            return false;
    }
    return end > 0;
}

static bool find_below(struct dwarf_scopes *scopes, Dwarf_Die *parent, enum search search,
                       uint64_t address, Dwarf_Die *found)
{
    void *key = (void *)dwarf_dieoffset(parent);
    struct range_index *index = g_hash_table_lookup(scopes->below[search], key);
    if (!index) {
        g_autoptr(GArray) ranges = ranges_create();
        scopes->met_damage |= !gather(&(struct gathering){search, ranges}, parent, 0);
        g_hash_table_insert(scopes->below[search], key, index = index_of(ranges));
    }
    return entry_at(scopes->dwarf, index, address, found);
}

unsigned dwarf_scopes_chain(struct dwarf_scopes *scopes, Dwarf_Die *unit, uint64_t address,
                            Dwarf_Die chain[MAX_INLINE_DEPTH])
{
    if (!find_below(scopes, unit, SEARCH_FUNCTIONS, address, chain) &&
        !find_below(scopes, unit, SEARCH_ALL_FUNCTIONS, address, chain))
        return 0;
    unsigned count = 1;
    while (count < MAX_INLINE_DEPTH &&
           find_below(scopes, &chain[count - 1], SEARCH_INLINED, address, &chain[count]))
        count++;
    return count;
}
