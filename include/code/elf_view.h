#pragma once

#include "base/attributes.h"
#include "base/span.h"

#include <elf.h>

/**
 * The headers of a 64-bit little-endian ELF file in memory, which may be damaged. What lies outside
 * the file comes back empty. It borrows the bytes and never changes, so any thread may read it.
 */
struct elf_view {
    struct span file;
    Elf64_Ehdr header;
    struct elf_section *section;
    size_t section_count;
    Elf64_Phdr *segment;
    size_t segment_count;
};

struct elf_section {
    const char *name;
    Elf64_Shdr header;
    struct span content; // As stored, so perhaps compressed.
};

/** Bytes that are no such file give a view with no sections and no segments. */
struct elf_view elf_view_open(struct span file);

/** Serves as `SCOPED(elf_view_close)`. */
void elf_view_close(struct elf_view *view);

/** Each returns NULL if there is no such section, or it has no content. */
const struct elf_section *elf_view_section(const struct elf_view *view, const char *name);
const struct elf_section *elf_view_section_of_type(const struct elf_view *view, uint32_t type);

/** The bytes from a link-time address to the end of its segment. */
struct span elf_view_at(const struct elf_view *view, uint64_t address);

/** Gives the link-time address of code at an offset in the file. Debug files do not know it. */
MUST_CHECK bool elf_view_code_address(const struct elf_view *view, uint64_t file_offset,
                                      uint64_t *address);
