#include "code/file_view.h"
#include "code/image.h"
#include "target/process.h"

#include <glib.h>
#include <string.h>

static const uint64_t SIZE_LIMIT = UINT64_C(1) << 31;

/** glibc's loader adds the bias to some of the addresses in the dynamic section. */
static void undo_relocation(uint8_t *bytes, uint64_t size, uint64_t bias, uint64_t end)
{
    Elf64_Dyn entry;
    for (uint64_t offset = 0; offset + sizeof entry <= size; offset += sizeof entry) {
        memcpy(&entry, bytes + offset, sizeof entry);
        if (bias >= end && entry.d_un.d_ptr - bias < end)
            entry.d_un.d_ptr -= bias;
        memcpy(bytes + offset, &entry, sizeof entry);
    }
}

/** Writable data is of no use to us, and may be large. */
static bool is_wanted(const Elf64_Phdr *segment)
{
    bool is_data = (segment->p_flags & (PF_W | PF_X)) == PF_W;
    return segment->p_type == PT_DYNAMIC || (segment->p_type == PT_LOAD && !is_data);
}

struct image *image_from_memory(struct process *process, uint64_t address, const char *path)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment[64];
    if (process_read(process, address, &header, sizeof header) != sizeof header ||
        header.e_phnum > G_N_ELEMENTS(segment))
        return NULL;
    size_t segments_size = header.e_phnum * sizeof *segment;
    if (process_read(process, address + header.e_phoff, segment, segments_size) != segments_size)
        return NULL;

    uint64_t size = sizeof header, bias = 0, end = 0;
    for (const Elf64_Phdr *each = segment; each < segment + header.e_phnum; each++) {
        if (each->p_type != PT_LOAD && each->p_type != PT_DYNAMIC)
            continue;
        if (each->p_offset > SIZE_LIMIT || each->p_filesz > SIZE_LIMIT)
            return NULL;
        if (each->p_type == PT_LOAD && each->p_offset == 0)
            bias = address - each->p_vaddr;
        size = MAX(size, each->p_offset + each->p_filesz);
        end = MAX(end, each->p_vaddr + each->p_memsz);
    }
    uint8_t *bytes = file_view_allocate(size);
    if (!bytes)
        return NULL;
    for (const Elf64_Phdr *each = segment; each < segment + header.e_phnum; each++) {
        if (!is_wanted(each))
            continue;
        process_read(process, bias + each->p_vaddr, bytes + each->p_offset, each->p_filesz);
        if (each->p_type == PT_DYNAMIC)
            undo_relocation(bytes + each->p_offset, each->p_filesz, bias, end);
    }
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(bytes, &header, sizeof header);
    return image_from_bytes(bytes, size, path, NULL);
}
