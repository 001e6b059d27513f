#include "symbols/folder_index.h"

#include "base/warning.h"
#include "symbols/elf_file.h"

#include <fts.h>

enum {
    MAX_ENTRIES = 50000
};

static void add_file(GHashTable *index, const char *path)
{
    SCOPED(elf_file_guard) struct elf_file *file = elf_file_open(ELF_FILE_OWN_ROOT, path);
    if (!file || !file->view.build_id)
        return;
    GPtrArray *paths = g_hash_table_lookup(index, file->view.build_id);
    if (!paths)
        g_hash_table_insert(index, g_strdup(file->view.build_id),
                            paths = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(paths, g_strdup(path));
}

GHashTable *folder_index_build(char **folders)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (void *)g_ptr_array_unref);
    FTS *walk = folders && *folders
                    ? fts_open(folders, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL)
                    : NULL;
    unsigned count = 0;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (++count > MAX_ENTRIES) {
            warning_add(
                "stopped searching the debug folders after %d entries\n"
                "give --debug-dir a smaller folder, or one laid out as .build-id/ab/cdef.debug",
                MAX_ENTRIES);
            break;
        }
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            add_file(index, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return index;
}
