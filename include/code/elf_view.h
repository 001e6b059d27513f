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
    char *build_id; // NULL if it has none. Also found in a file that has only sections.
};

enum {
    MAX_BUILD_ID = 64 // Bytes.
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

/** Returns a build id as it is written everywhere else, to g_free. */
char *elf_view_hex(struct span bytes);
