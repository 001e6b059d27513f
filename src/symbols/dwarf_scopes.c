#include "symbols/dwarf_scopes.h"

#include "symbols/dwarf_ranges.h"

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
    GHashTable *below[SEARCH_COUNT]; // From an entry's place in memory to a range index of entries.
    bool met_damage;
};

struct dwarf_scopes *dwarf_scopes_create(void)
{
    struct dwarf_scopes *scopes = g_new0(struct dwarf_scopes, 1);

    for (enum search search = 0; search < SEARCH_COUNT; search++)
        scopes->below[search] =
            g_hash_table_new_full(NULL, NULL, NULL, (void *)range_index_destroy);
    return scopes;
}

void dwarf_scopes_destroy(struct dwarf_scopes *scopes)
{
    if (!scopes)
        return;

    for (enum search search = 0; search < SEARCH_COUNT; search++)
        g_hash_table_unref(scopes->below[search]);
    g_free(scopes);
}

bool dwarf_scopes_met_damage(const struct dwarf_scopes *scopes)
{
    return scopes->met_damage;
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
            dwarf_ranges_add_entry(gathering->ranges, &entry, gathering->reached);
        if (should_enter(tag, gathering->search) && !gather(gathering, &entry, depth + 1))
            return false;
    }
    return end > 0;
}

static bool find_below(struct dwarf_scopes *scopes, Dwarf_Die *parent, enum search search,
                       uint64_t address, Dwarf_Die *found)
{
    void *key = parent->addr;
    struct range_index *index = g_hash_table_lookup(scopes->below[search], key);
    if (!index) {
        g_autoptr(GArray) ranges = dwarf_ranges_create();
        scopes->met_damage |= !gather(&(struct gathering){search, ranges}, parent, 0);
        g_hash_table_insert(scopes->below[search], key, index = dwarf_ranges_index(ranges));
    }
    struct code_range range;
    return range_index_at(index, address, 0, &range) &&
           dwarf_offdie(dwarf_cu_getdwarf(parent->cu), range.record, found);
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
