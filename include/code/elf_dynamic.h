#pragma once

#include "code/elf_view.h"

#include <glib.h>

/** What the loader reads. It needs no section headers, so an image rebuilt from memory has it. */
struct elf_dynamic {
    struct span symbols, strings; // Elf64_Sym and their names.
    struct span plt_relocations, relocations;
};

/** A PLT stub leads to a named function, or else to what an IFUNC's resolver picks. */
struct elf_stub {
    uint64_t start, size;
    const char *name; // Empty when it has a resolver.
    uint64_t resolver;
};

struct elf_dynamic elf_dynamic_read(const struct elf_view *view);

/** Returns an array of `struct elf_stub`. */
GArray *elf_dynamic_stubs(const struct elf_view *view, const struct elf_dynamic *dynamic);
