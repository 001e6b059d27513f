#pragma once

#include "code/go_table.h"
#include "profile/profile.h"
#include "symbols/file_search.h"

/** The files that describe one program or library, and the tables in them. */
struct module_files;

/** Without an image in `mapping`, it looks for files with its build id, and may return NULL. */
struct module_files *module_files_open(const struct profile_mapping *mapping,
                                       struct file_search *search, bool lines);

/** Accepts NULL. */
void module_files_close(struct module_files *files);

/** Gives the link-time address of an address of `mapping`. The calls below take that. */
MUST_CHECK bool module_files_address(const struct module_files *files,
                                     const struct profile_mapping *mapping, uint64_t address,
                                     uint64_t *linked);

/** Whether more than its exported functions have names; and whether it has inlines and lines. */
bool module_files_has_symbols(struct module_files *files);
bool module_files_has_source(struct module_files *files);

/** The linkage name from any of the symbol tables, or NULL. */
const char *module_files_symbol(struct module_files *files, uint64_t address);

/** The start of the function as the unwind tables have it; without them, `address` itself. */
uint64_t module_files_function_start(const struct module_files *files, uint64_t address);

/**
 * Inlined frames and lines; the strings live until the next call. Returns true if they are Go's,
 * whose names are final.
 */
bool module_files_frames(struct module_files *files, uint64_t address,
                         struct source_frames *frames);
