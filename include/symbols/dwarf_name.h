#pragma once

#include "symbols/dwarf_file.h"

/** Names the functions of one DWARF file, and keeps the names. */
struct dwarf_names;

struct dwarf_names *dwarf_names_create(const struct dwarf_file *file);

/** Accepts NULL. */
void dwarf_names_destroy(struct dwarf_names *names);

/**
 * The mangled name of a function or an inlined call; without one, its name within its namespaces
 * and classes; otherwise empty. It lives as long as `names` and the file.
 */
const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function);
