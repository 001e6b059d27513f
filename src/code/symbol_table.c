#include "code/symbol_table.h"

#include "code/elf_dynamic.h"
#include "code/go_table.h"

#include <stdlib.h>

// How far below an address to look for a function that holds it, past labels and smaller ones.
enum {
    MAX_NESTED = 32
};

struct entry {
    uint64_t start;
    const char *name;
    uint32_t size;
    bool size_is_guess, is_ifunc, is_local, is_exported;
};

struct symbol_table {
    GArray *entries; // By start. Choosing among aliases waits for a lookup, which reads few names.
    GStringChunk *made_names;
    GHashTable *by_name; // What was asked for, found or not: each new process asks the same.
};

G_LOCK_DEFINE_STATIC(by_name);

static struct entry *entry_at(const struct symbol_table *table, size_t index)
{
    return &g_array_index(table->entries, struct entry, index);
}

/** How many bytes of code follow a symbol in its section or segment; 0 if it is not in code. */
static uint64_t room_after(const struct elf_view *view, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx >= view->section_count || symbol->st_shndx >= SHN_LORESERVE)
        return ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE
                   ? 0
                   : elf_view_at(view, symbol->st_value).size;
    const Elf64_Shdr *section = &view->section[symbol->st_shndx].header;
    uint64_t offset = symbol->st_value - section->sh_addr;
    return section->sh_flags & SHF_EXECINSTR && offset < section->sh_size
               ? section->sh_size - offset
               : 0;
}

/** Assemblers leave these: `$x` marks Arm code, `.L` is a local label. */
static bool is_marker(const char *name)
{
    return name[0] == '$' || name[0] == '.' || !name[0];
}

static void add_symbols(struct symbol_table *table, const struct elf_view *view,
                        struct span symbols, struct span strings, bool are_exported)
{
    if (!strings.size || strings.bytes[strings.size - 1])
        return;
    Elf64_Sym symbol;
    for (size_t at = 0; span_read(symbols, at, &symbol, sizeof symbol); at += sizeof symbol) {
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF || !symbol.st_name || symbol.st_name >= strings.size)
            continue;
        uint64_t room = room_after(view, &symbol);
        struct entry entry = {
            .start = symbol.st_value,
            .name = (const char *)strings.bytes + symbol.st_name,
            .size = (uint32_t)MIN(symbol.st_size ? MIN(symbol.st_size, room) : room, UINT32_MAX),
            .size_is_guess = !symbol.st_size,
            .is_ifunc = type == STT_GNU_IFUNC,
            .is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL,
            .is_exported = are_exported,
        };
        if (room && !(type == STT_NOTYPE && is_marker(entry.name)))
            g_array_append_val(table->entries, entry);
    }
}

static void add_go_functions(struct symbol_table *table, const struct elf_view *view)
{
    struct go_table go = go_table_read(view);
    for (uint64_t index = 0; index < go.function_count; index++) {
        struct symbol function = go_table_function(&go, index);
        struct entry entry = {function.start, function.name, (uint32_t)function.size};
        if (*entry.name && entry.size)
            g_array_append_val(table->entries, entry);
    }
}

static int compare_starts(const void *left, const void *right)
{
    uint64_t a = ((const struct entry *)left)->start, b = ((const struct entry *)right)->start;
    return (a > b) - (a < b);
}

/** The number of entries that start at or below `address`. */
static size_t count_up_to(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->entries->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_at(table, middle)->start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/**
 * Lower is better. An IFUNC comes before its resolver, since a stub is named after it. Spellings
 * that glibc keeps for old programs count as hidden ones.
 */
static uint64_t obscurity(const struct entry *entry)
{
    // Its other name is that of its caller in libc.
    if (g_str_has_prefix(entry->name, "__vdso_"))
        return 0;
    static const char *const outdated[] = {"cfree", "bcmp", "index", "rindex", "llseek", NULL};
    size_t length = strcspn(entry->name, "@");
    g_autofree char *bare = g_strndup(entry->name, length);
    uint64_t underscores = g_strv_contains(outdated, bare) ? 3 : MIN(strspn(bare, "_"), 3);
    return (uint64_t)!entry->is_ifunc << 44 | underscores << 42 | (uint64_t)entry->is_local << 41 |
           length << 1 | !entry->is_exported;
}

static bool is_better(const struct entry *entry, const struct entry *best)
{
    if (!best)
        return true;

    uint64_t a = obscurity(entry), b = obscurity(best);
    return a != b ? a < b : strcmp(entry->name, best->name) < 0;
}

static bool describe(const struct symbol_table *table, const struct entry *entry,
                     struct symbol *symbol)
{
    *symbol = (struct symbol){entry->name, entry->start, entry->size, entry->size_is_guess,
                              entry->is_ifunc};
    size_t next = entry->size_is_guess ? count_up_to(table, entry->start) : SIZE_MAX;
    if (next < table->entries->len)
        symbol->size = MIN(symbol->size, entry_at(table, next)->start - entry->start);
    return true;
}

bool symbol_table_at(const struct symbol_table *table, uint64_t address, struct symbol *symbol)
{
    size_t index = count_up_to(table, address);
    uint64_t nearest = index ? entry_at(table, index - 1)->start : 0;
    const struct entry *sized = NULL, *unsized = NULL;
    bool nearest_is_inside = false; // A label inside a function ends with that function.
    for (unsigned depth = 0; index > 0 && depth < MAX_NESTED && !sized; depth++) {
        uint64_t start = entry_at(table, index - 1)->start;
        for (; index > 0 && entry_at(table, index - 1)->start == start; index--) {
            const struct entry *entry = entry_at(table, index - 1);
            const struct entry **best = entry->size_is_guess ? &unsized : &sized;
            nearest_is_inside |= !entry->size_is_guess && nearest - start < entry->size;
            if (address - start < entry->size && (start == nearest || !entry->size_is_guess) &&
                is_better(entry, *best))
                *best = entry;
        }
    }
    if (sized)
        return describe(table, sized, symbol);
    return unsized && !nearest_is_inside && describe(table, unsized, symbol);
}

static struct entry *search_name(const struct symbol_table *table, const char *name)
{
    struct entry *best = NULL;
    for (size_t index = 0; index < table->entries->len; index++) {
        struct entry *entry = entry_at(table, index);
        if (strcmp(entry->name, name) == 0 && (!best || (best->is_local && !entry->is_local)))
            best = entry;
    }
    return best;
}

bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *symbol)
{
    void *entry;
    G_LOCK(by_name);
    if (!g_hash_table_lookup_extended(table->by_name, name, NULL, &entry)) {
        entry = search_name(table, name);
        g_hash_table_insert(table->by_name, g_strdup(name), entry);
    }
    G_UNLOCK(by_name);
    return entry && describe(table, entry, symbol);
}

/** Inserts sorted entries, as many at a time as belong in one place: a whole PLT, as a rule. */
static void merge_into(struct symbol_table *table, const GArray *more)
{
    for (unsigned first = 0, end = 0; first < more->len; first = end) {
        const struct entry *entries = &g_array_index(more, struct entry, 0);
        size_t place = count_up_to(table, entries[first].start);
        while (end < more->len && count_up_to(table, entries[end].start) == place)
            end++;
        g_array_insert_vals(table->entries, (unsigned)place, entries + first, end - first);
    }
}

static void add_stubs(struct symbol_table *table, const struct elf_view *view,
                      const struct elf_dynamic *dynamic)
{
    g_autoptr(GArray) stubs = elf_dynamic_stubs(view, dynamic);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct entry));
    for (unsigned index = 0; index < stubs->len; index++) {
        const struct elf_stub *stub = &g_array_index(stubs, struct elf_stub, index);
        struct symbol callee = {.name = stub->name};
        if (!*callee.name &&
            !(symbol_table_at(table, stub->resolver, &callee) && callee.start == stub->resolver))
            continue;
        g_autofree char *name =
            g_strdup_printf("%.*s@plt", (int)strcspn(callee.name, "@"), callee.name);
        struct entry entry = {stub->start, g_string_chunk_insert(table->made_names, name),
                              (uint32_t)stub->size};
        g_array_append_val(found, entry);
    }
    g_array_sort(found, compare_starts);
    merge_into(table, found);
}

struct symbol_table *symbol_table_read(const uint8_t *bytes, size_t size)
{
    struct symbol_table *table = g_new(struct symbol_table, 1);
    table->entries = g_array_new(false, false, sizeof(struct entry));
    table->made_names = g_string_chunk_new(4096);
    table->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    SCOPED(elf_view_close) struct elf_view view = elf_view_open((struct span){bytes, size});
    struct elf_dynamic dynamic = elf_dynamic_read(&view);
    add_symbols(table, &view, dynamic.symbols, dynamic.strings, true);
    const struct elf_section *full = elf_view_section_of_type(&view, SHT_SYMTAB);
    if (full && full->header.sh_link < view.section_count)
        add_symbols(table, &view, full->content, view.section[full->header.sh_link].content, false);
    else
        add_go_functions(table, &view);
    g_array_sort(table->entries, compare_starts);
    add_stubs(table, &view, &dynamic);
    return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    if (!table)
        return;
    g_array_unref(table->entries);
    g_string_chunk_free(table->made_names);
    g_hash_table_unref(table->by_name);
    g_free(table);
}
