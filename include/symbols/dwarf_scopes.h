#pragma once

#include "code/source_frame.h"

#include <elfutils/libdw.h>

/**
 * Finds the DWARF entries that an address lies in. It indexes a unit, and then a function, when an
 * address first falls in it: libdw's own search walks the whole unit for each address.
 */
struct dwarf_scopes;

struct dwarf_scopes *dwarf_scopes_create(void);

/** Accepts NULL. */
void dwarf_scopes_destroy(struct dwarf_scopes *scopes);

bool dwarf_scopes_met_damage(const struct dwarf_scopes *scopes);

/** Gives the function at `address`, then each call inlined into the one before. Returns how many.
 */
unsigned dwarf_scopes_chain(struct dwarf_scopes *scopes, Dwarf_Die *unit, uint64_t address,
                            Dwarf_Die chain[MAX_INLINE_DEPTH]);
