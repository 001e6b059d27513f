#pragma once

#include "code/cfi.h"

#include <libelf.h>

/** Finds the entries of one unwind table by address, which libdw does but does not tell. */
struct cfi_index;

/** Uses the sorted table of `.eh_frame_hdr` in place. Returns NULL if the image has none. */
struct cfi_index *cfi_index_from_header(const struct image *image);

/** Reads every entry of section `number`: `.eh_frame`, or `.debug_frame` if it is not loaded. */
struct cfi_index *cfi_index_from_section(Elf *elf, size_t number);

/** Accepts NULL. */
void cfi_index_destroy(struct cfi_index *index);

/** Finds the last entry that starts at or below `address`; it may end below it too. */
MUST_CHECK bool cfi_index_find(const struct cfi_index *index, uint64_t address,
                               struct cfi_entry *entry);
