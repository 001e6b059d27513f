#pragma once

#include "code/elf_view.h"

#include <glib.h>

/* Compressed parts of ELF files. Each gives NULL for damaged data. */

/** The size of a section's content once it is inflated; 0 if it is not compressed. */
uint64_t inflate_size(const struct elf_section *section);

/** The content of a section: zlib or zstd, or the older `.zdebug`; borrowed if it is stored plain.
 */
GBytes *inflate_section(const struct elf_section *section);

/** The ELF file in a `.gnu_debugdata` section, up to 256 MiB. */
GBytes *inflate_xz(struct span packed);
