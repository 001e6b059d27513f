#pragma once

#include "symbols/dwarf_file.h"

/** Finds the compilation unit that an address lies in. */
struct dwarf_units;

/** `file` must outlive it. */
struct dwarf_units *dwarf_units_create(struct dwarf_file *file);

/** Accepts NULL. */
void dwarf_units_destroy(struct dwarf_units *units);

/** The unit lives until the next call. */
MUST_CHECK bool dwarf_units_at(struct dwarf_units *units, uint64_t address, Dwarf_Die *unit);

bool dwarf_units_met_damage(const struct dwarf_units *units);
