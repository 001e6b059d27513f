#pragma once

#include "symbols/elf_file.h"

/**
 * Finds the binary and the debug file of some code: in the user's folders, in the target's root, in
 * our own, and on debuginfod servers. It never returns a file that does not match.
 */
struct file_search;

enum file_role {
    FILE_BINARY, // With the code in it.
    FILE_DEBUG,  // With DWARF or, failing that, a full symbol table.
};

struct file_query {
    enum file_role role;
    const char *path;     // Of the binary, as the target knew it.
    const char *build_id; // May be empty.
    int root;             // The target's, or -1.
    const char *link;     // Where the binary says its debug file is, or NULL.
    uint32_t link_crc;    // Of that file. It decides when there is no build id.
    bool is_shared;       // It asks for the dwz file of the debug file at `path`.
};

/** Each list is NULL-terminated, or NULL. A folder that cannot be opened is a warning. */
struct file_search *file_search_create(char **debug_dirs, char **sysroots);

/** Accepts NULL. */
void file_search_destroy(struct file_search *search);

/** Whether the user named any. */
bool file_search_has_folders(const struct file_search *search);

/** Returns a file for the caller to close, or NULL. */
struct elf_file *file_search_find(struct file_search *search, const struct file_query *query);
