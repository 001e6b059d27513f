#include "code/cfi_index.h"

#include "code/image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>

/** As in `.eh_frame_hdr`: both count from the index's base. */
struct row {
    int32_t function, entry;
};

struct cfi_index {
    const struct row *row;
    size_t count;
    uint64_t base;
    bool is_loaded;
    GArray *owned_rows;
};

struct cfi_index *cfi_index_from_header(const struct image *image)
{
    // The one layout that linkers write.
    struct header {
        uint8_t version, section_encoding, count_encoding, row_encoding;
        uint32_t section, count;
        struct row row[];
    };
    const Elf64_Phdr *segment = image_segment(image, PT_GNU_EH_FRAME);
    struct span table =
        segment ? elf_view_at(image_view(image), segment->p_vaddr) : (struct span){0};
    if (table.size < sizeof(struct header) || (uintptr_t)table.bytes % _Alignof(struct header))
        return NULL;
    const struct header *header = (const void *)table.bytes;
    struct cfi_index index = {header->row, header->count, segment->p_vaddr, .is_loaded = true};
    if (header->count_encoding != DW_EH_PE_udata4 ||
        header->row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        index.count > (table.size - sizeof *header) / sizeof(struct row))
        return NULL;
    return g_memdup2(&index, sizeof index);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return (a->function > b->function) - (a->function < b->function);
}

/** An entry begins with its function's address: relative in `.eh_frame`, else absolute. */
static uint64_t function_of(const Dwarf_FDE *entry, const Elf_Data *data, uint64_t loaded_at)
{
    uint64_t absolute;
    int32_t relative;
    memcpy(&absolute, entry->start, sizeof absolute);
    memcpy(&relative, entry->start, sizeof relative);
    uint64_t position = (uint64_t)(entry->start - (const uint8_t *)data->d_buf);
    return loaded_at ? loaded_at + position + (uint64_t)relative : absolute;
}

struct cfi_index *cfi_index_from_section(Elf *elf, size_t number)
{
    Elf_Scn *section = elf_getscn(elf, number);
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return NULL;
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    struct cfi_index index = {.base = header.sh_addr, .is_loaded = header.sh_addr != 0};
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0; offset != (Dwarf_Off)-1;
         offset = next > offset ? next : (Dwarf_Off)-1) {
        // It moves `next` past an entry that it cannot read, if the rest can still be.
        if (dwarf_next_cfi(ident, data, index.is_loaded, offset, &next, &entry) != 0 ||
            dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 8)
            continue;
        uint64_t function = function_of(&entry.fde, data, header.sh_addr);
        if (!index.base)
            index.base = function;
        struct row row = {(int32_t)(function - index.base), (int32_t)offset};
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_rows);
    index.owned_rows = rows;
    index.row = (const void *)rows->data;
    index.count = rows->len;
    return g_memdup2(&index, sizeof index);
}

void cfi_index_destroy(struct cfi_index *index)
{
    if (index && index->owned_rows)
        g_array_unref(index->owned_rows);
    g_free(index);
}

bool cfi_index_find(const struct cfi_index *index, uint64_t address, struct cfi_entry *entry)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->row[middle].function <= (int64_t)(address - index->base))
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    const struct row *row = &index->row[low - 1];
    entry->function = index->base + (uint64_t)row->function;
    entry->address = index->is_loaded ? index->base + (uint64_t)row->entry : 0;
    return true;
}
