#pragma once

#include "code/elf_view.h"

#include <elfutils/libdw.h>

/**
 * libdw over just the sections that naming reads. Left to itself it inflates them all, the largest
 * of which describe variables, and it opens whatever other files they mention.
 */
struct dwarf_file;

bool dwarf_file_is_in(const struct elf_view *view);

/** About the memory that opening and using it will take. */
uint64_t dwarf_file_cost(const struct elf_view *view, bool lines);

/** The bytes of `view` must outlive it. Returns NULL if they are damaged. */
struct dwarf_file *dwarf_file_open(const struct elf_view *view, bool lines);

/** Accepts NULL. */
void dwarf_file_close(struct dwarf_file *file);
DEFINE_GUARD(dwarf_file, dwarf_file_close)

Dwarf *dwarf_file_handle(const struct dwarf_file *file);
