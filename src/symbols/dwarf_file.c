#include "symbols/dwarf_file.h"

#include "symbols/inflate.h"

#include <dwarf.h>
#include <gelf.h>

enum {
    INFO,
    ARANGES
};

static const struct wanted {
    const char *name;
    bool is_for_lines, holds_strings;
} wanted[] = {
    [INFO] = {"debug_info"},
    [ARANGES] = {"debug_aranges"},
    {"debug_abbrev"},
    {"debug_ranges"},
    {"debug_rnglists"},
    {"debug_addr"},
    {"debug_str_offsets"},
    {"debug_str", .holds_strings = true},
    {"debug_line_str", .holds_strings = true},
    {"debug_line", .is_for_lines = true},
};

enum {
    WANTED = G_N_ELEMENTS(wanted),
    FIRST_SECTION = 2, // After the null section and the names.
    // libdw keeps about as many bytes for a unit and its lines as the unit has in .debug_info.
    OPEN_UNITS_BUDGET = 24 << 20,
    HANDLE_COST = 16 << 10,
};

/** An ELF file whose sections are stand-ins, until each is pointed at its real content. */
struct shell {
    Elf64_Ehdr header;
    Elf64_Shdr section[FIRST_SECTION + WANTED];
    char names[1 + WANTED][24];
};

struct dwarf_file {
    struct shell shell;
    GBytes *content[WANTED];
    Dwarf *whole;
    GHashTable *by_unit; // The handles that begin at each offset.
    uint64_t open_units_cost;
    struct dwarf_file *shared;
};

static const struct elf_section *find(const struct elf_view *view, const struct wanted *which,
                                      bool lines)
{
    if (which->is_for_lines && !lines)
        return NULL;
    g_autofree char *name = g_strconcat(".", which->name, NULL);
    g_autofree char *old_name = g_strconcat(".z", which->name, NULL);
    const struct elf_section *section = elf_view_section(view, name);
    return section ? section : elf_view_section(view, old_name);
}

bool dwarf_file_is_in(const struct elf_view *view)
{
    return find(view, &wanted[INFO], false);
}

uint64_t dwarf_file_cost(const struct elf_view *view, bool lines)
{
    uint64_t cost = 0;
    for (unsigned index = 0; index < WANTED; index++) {
        const struct elf_section *section = find(view, &wanted[index], lines);
        uint64_t inflated = section ? inflate_size(section) : 0;
        cost += inflated;
        if (section && index == INFO)
            cost += MIN(MAX(inflated, section->content.size), OPEN_UNITS_BUDGET);
    }
    return cost;
}

static void build_shell(struct dwarf_file *file, const struct elf_view *view)
{
    struct shell *shell = &file->shell;
    shell->header = (Elf64_Ehdr){.e_type = ET_DYN,
                                 .e_machine = view->header.e_machine,
                                 .e_version = EV_CURRENT,
                                 .e_shoff = offsetof(struct shell, section),
                                 .e_ehsize = sizeof(Elf64_Ehdr),
                                 .e_shentsize = sizeof(Elf64_Shdr),
                                 .e_shnum = FIRST_SECTION + WANTED,
                                 .e_shstrndx = 1};
    memcpy(shell->header.e_ident, view->header.e_ident, EI_NIDENT);
    shell->section[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(struct shell, names),
                                     .sh_size = sizeof shell->names};
    for (unsigned index = 0; index < WANTED; index++) {
        g_snprintf(shell->names[1 + index], sizeof *shell->names, ".%s", wanted[index].name);
        shell->section[FIRST_SECTION + index] =
            (Elf64_Shdr){.sh_name = (1 + index) * (unsigned)sizeof *shell->names,
                         .sh_type = file->content[index] ? SHT_PROGBITS : SHT_NOBITS,
                         .sh_size = 1};
    }
}

static struct span content_of(const struct dwarf_file *file, unsigned index)
{
    struct span content = {0};
    if (file->content[index])
        content.bytes = g_bytes_get_data(file->content[index], &content.size);
    return content;
}

static Dwarf *handle_open(struct dwarf_file *file, Dwarf_Off first_unit)
{
    Elf *elf = elf_memory((char *)&file->shell, sizeof file->shell);
    for (unsigned index = 0; index < WANTED; index++) {
        struct span content = span_from(content_of(file, index), index == INFO ? first_unit : 0);
        Elf_Data *data = elf_getdata(elf_getscn(elf, FIRST_SECTION + index), NULL);
        if (data) {
            data->d_buf = (void *)(uintptr_t)content.bytes;
            data->d_size = content.size;
        }
    }
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        elf_end(elf);
    else if (file->shared)
        dwarf_setalt(dwarf, file->shared->whole);
    return dwarf;
}

static void handle_close(void *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    dwarf_end(dwarf);
    elf_end(elf);
}

static bool load_sections(struct dwarf_file *file, const struct elf_view *view, bool lines)
{
    for (unsigned index = 0; index < WANTED; index++) {
        const struct elf_section *section = find(view, &wanted[index], lines);
        if (section && !(file->content[index] = inflate_section(section)))
            return false;
        // libdw hands out strings without checking that they end.
        struct span content = content_of(file, index);
        if (wanted[index].holds_strings && content.size && content.bytes[content.size - 1])
            return false;
    }
    return true;
}

struct dwarf_file *dwarf_file_open(const struct elf_view *view, const struct elf_view *shared,
                                   bool lines)
{
    struct dwarf_file *file = g_new0(struct dwarf_file, 1);
    file->by_unit = g_hash_table_new_full(NULL, NULL, NULL, handle_close);
    file->shared = shared ? dwarf_file_open(shared, NULL, false) : NULL;
    if (load_sections(file, view, lines)) {
        build_shell(file, view);
        file->whole = handle_open(file, 0);
    }
    if (!file->whole)
        g_clear_pointer(&file, dwarf_file_close);
    return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    g_hash_table_unref(file->by_unit);
    handle_close(file->whole);
    dwarf_file_close(file->shared);
    for (unsigned index = 0; index < WANTED; index++)
        g_bytes_unref(file->content[index]);
    g_free(file);
}

struct span dwarf_file_aranges(const struct dwarf_file *file)
{
    return content_of(file, ARANGES);
}

Dwarf *dwarf_file_whole(const struct dwarf_file *file)
{
    return file->whole;
}

bool dwarf_file_unit(struct dwarf_file *file, Dwarf_Off offset, Dwarf_Die *unit)
{
    Dwarf *dwarf = g_hash_table_lookup(file->by_unit, (void *)offset);
    if (!dwarf && file->open_units_cost > OPEN_UNITS_BUDGET) {
        g_hash_table_remove_all(file->by_unit);
        file->open_units_cost = 0;
    }
    if (!dwarf && (dwarf = handle_open(file, offset))) {
        g_hash_table_insert(file->by_unit, (void *)offset, dwarf);
        file->open_units_cost += HANDLE_COST + (uint64_t)span_u32(content_of(file, INFO), offset);
    }
    Dwarf_CU *first;
    return dwarf_get_units(dwarf, NULL, &first, NULL, NULL, unit, NULL) == 0 && unit->addr;
}

bool dwarf_file_follow(const struct dwarf_file *file, Dwarf_Attribute *link, Dwarf_Die *entry)
{
    struct span info = content_of(file, INFO);
    uint64_t at = (uintptr_t)link->valp - (uintptr_t)info.bytes;
    if (link->form != DW_FORM_ref_addr || at >= info.size ||
        dwarf_cu_getdwarf(link->cu) == file->whole)
        return dwarf_formref_die(link, entry);
    // A longer offset has its low bytes first.
    return dwarf_offdie(file->whole, span_u32(info, at), entry);
}
