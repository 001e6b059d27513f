#include "code/elf_view.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <glib.h>

static void read_sections(struct elf_view *view, Elf *elf)
{
    size_t count, names;
    if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0 ||
        count > view->file.size / sizeof(Elf64_Shdr))
        return;
    view->section = g_new0(struct elf_section, count);
    view->section_count = count;
    for (size_t index = 0; index < count; index++) {
        struct elf_section *section = &view->section[index];
        const Elf64_Shdr *header = gelf_getshdr(elf_getscn(elf, index), &section->header);
        if (header && header->sh_type != SHT_NOBITS)
            section->content = span_part(view->file, header->sh_offset, header->sh_size);
    }
    struct span strings = names < count ? view->section[names].content : (struct span){0};
    for (size_t index = 0; index < count; index++)
        view->section[index].name = span_string(strings, view->section[index].header.sh_name);
}

static void read_segments(struct elf_view *view, Elf *elf)
{
    size_t count;
    if (elf_getphdrnum(elf, &count) != 0 || count > view->file.size / sizeof(Elf64_Phdr))
        return;
    view->segment = g_new(Elf64_Phdr, count);
    while (view->segment_count < count &&
           gelf_getphdr(elf, (int)view->segment_count, &view->segment[view->segment_count]))
        view->segment_count++;
}

char *elf_view_hex(struct span bytes)
{
    char *text = g_malloc0(bytes.size * 2 + 1);
    for (size_t index = 0; index < bytes.size; index++)
        g_snprintf(text + index * 2, 3, "%02x", bytes.bytes[index]);
    return text;
}

static void read_build_id(struct elf_view *view, Elf *elf)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && size <= MAX_BUILD_ID)
        view->build_id = elf_view_hex((struct span){id, (size_t)size});
}

struct elf_view elf_view_open(struct span file)
{
    struct elf_view view = {.file = file};
    if (!span_read(file, 0, &view.header, sizeof view.header) ||
        memcmp(view.header.e_ident, ELFMAG, SELFMAG) != 0 ||
        view.header.e_ident[EI_CLASS] != ELFCLASS64 || view.header.e_ident[EI_DATA] != ELFDATA2LSB)
        return view;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)(uintptr_t)file.bytes, file.size);
    if (elf) {
        read_sections(&view, elf);
        read_segments(&view, elf);
        read_build_id(&view, elf);
        elf_end(elf);
    }
    return view;
}

void elf_view_close(struct elf_view *view)
{
    g_free(view->section);
    g_free(view->segment);
    g_free(view->build_id);
    *view = (struct elf_view){0};
}

const struct elf_section *elf_view_section(const struct elf_view *view, const char *name)
{
    for (size_t index = 0; index < view->section_count; index++)
        if (view->section[index].content.size && strcmp(view->section[index].name, name) == 0)
            return &view->section[index];
    return NULL;
}

const struct elf_section *elf_view_section_of_type(const struct elf_view *view, uint32_t type)
{
    for (size_t index = 0; index < view->section_count; index++)
        if (view->section[index].content.size && view->section[index].header.sh_type == type)
            return &view->section[index];
    return NULL;
}

struct span elf_view_at(const struct elf_view *view, uint64_t address)
{
    for (size_t index = 0; index < view->segment_count; index++) {
        const Elf64_Phdr *segment = &view->segment[index];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return span_from(span_part(view->file, segment->p_offset, segment->p_filesz),
                             address - segment->p_vaddr);
    }
    return (struct span){0};
}
