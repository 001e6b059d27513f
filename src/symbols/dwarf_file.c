#include "symbols/dwarf_file.h"

#include "symbols/inflate.h"

#include <gelf.h>

static const struct wanted {
    const char *name;
    bool is_for_lines, holds_strings;
} wanted[] = {
    {"debug_info"},
    {"debug_abbrev"},
    {"debug_aranges"},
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
    Elf *elf;
    Dwarf *dwarf;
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
    return find(view, &wanted[0], false);
}

uint64_t dwarf_file_cost(const struct elf_view *view, bool lines)
{
    uint64_t cost = 0;
    for (unsigned index = 0; index < WANTED; index++) {
        const struct elf_section *section = find(view, &wanted[index], lines);
        uint64_t inflated = section ? inflate_size(section) : 0;
        // What libdw builds as it reads is much smaller than the sections.
        cost += section ? inflated + MAX(inflated, section->content.size) / 8 : 0;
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

static bool fill_shell(struct dwarf_file *file)
{
    for (unsigned index = 0; index < WANTED; index++) {
        if (!file->content[index])
            continue;
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, FIRST_SECTION + index), NULL);
        if (!data)
            return false;
        data->d_buf = (void *)(uintptr_t)g_bytes_get_data(file->content[index], &data->d_size);
        // libdw hands out strings without checking that they end.
        if (wanted[index].holds_strings && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

struct dwarf_file *dwarf_file_open(const struct elf_view *view, bool lines)
{
    SCOPED(dwarf_file_guard) struct dwarf_file *file = g_new0(struct dwarf_file, 1);
    for (unsigned index = 0; index < WANTED; index++) {
        const struct elf_section *section = find(view, &wanted[index], lines);
        if (section && !(file->content[index] = inflate_section(section)))
            return NULL;
    }
    build_shell(file, view);
    file->elf = elf_memory((char *)&file->shell, sizeof file->shell);
    if (file->elf && fill_shell(file))
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf ? g_steal_pointer(&file) : NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    for (unsigned index = 0; index < WANTED; index++)
        g_bytes_unref(file->content[index]);
    g_free(file);
}

Dwarf *dwarf_file_handle(const struct dwarf_file *file)
{
    return file->dwarf;
}
