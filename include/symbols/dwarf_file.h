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

/**
 * `shared` is the file that dwz moved common entries to, or NULL. The bytes of both must outlive
 * the result, which is NULL if they are damaged.
 */
struct dwarf_file *dwarf_file_open(const struct elf_view *view, const struct elf_view *shared,
                                   bool lines);

/** Accepts NULL. */
void dwarf_file_close(struct dwarf_file *file);

struct span dwarf_file_aranges(const struct dwarf_file *file);

/** To reach a unit through this handle, libdw first sets up every unit before it. */
Dwarf *dwarf_file_whole(const struct dwarf_file *file);

/**
 * Gives the unit whose header is at `offset`, through a handle that begins with it and lives until
 * the next call. Only so many stay open, so it is quickest to ask in order of address.
 */
MUST_CHECK bool dwarf_file_unit(struct dwarf_file *file, Dwarf_Off offset, Dwarf_Die *unit);

/** Use it in place of dwarf_formref_die, which miscounts from such a handle to other units. */
MUST_CHECK bool dwarf_file_follow(const struct dwarf_file *file, Dwarf_Attribute *link,
                                  Dwarf_Die *entry);
