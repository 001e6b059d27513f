#include "symbols/file_search.h"

#include "base/warning.h"
#include "symbols/debuginfod.h"
#include "symbols/dwarf_file.h"
#include "symbols/folder_index.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct file_search {
    char **debug_dirs;
    GArray *sysroots;        // Descriptors.
    GHashTable *by_build_id; // All that `debug_dirs` hold, read when the usual names fail.
};

/** One search in progress. Each `look_` function returns whether it is over. */
struct hunt {
    const struct file_query *query;
    char *by_id; // `.build-id/ab/cdef`, or NULL.
    char *folder, *name;
    struct elf_file *found;
    char *mismatch;
};

static int open_folder(const char *option, const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        warning_add("cannot use %s %s: %s", option, path, g_strerror(errno));
    return fd;
}

struct file_search *file_search_create(char **debug_dirs, char **sysroots)
{
    struct file_search *search = g_new0(struct file_search, 1);
    g_autoptr(GStrvBuilder) usable = g_strv_builder_new();
    for (char **folder = debug_dirs; folder && *folder; folder++) {
        int fd = open_folder("--debug-dir", *folder);
        if (fd >= 0 && close(fd) == 0)
            g_strv_builder_add(usable, *folder);
    }
    search->debug_dirs = g_strv_builder_end(usable);
    search->sysroots = g_array_new(false, false, sizeof(int));
    for (char **folder = sysroots; folder && *folder; folder++) {
        int fd = open_folder("--sysroot", *folder);
        if (fd >= 0)
            g_array_append_val(search->sysroots, fd);
    }
    return search;
}

void file_search_destroy(struct file_search *search)
{
    if (!search)
        return;
    for (unsigned index = 0; index < search->sysroots->len; index++)
        close(g_array_index(search->sysroots, int, index));
    g_array_unref(search->sysroots);
    g_strfreev(search->debug_dirs);
    g_clear_pointer(&search->by_build_id, g_hash_table_unref);
    g_free(search);
}

bool file_search_has_folders(const struct file_search *search)
{
    return *search->debug_dirs || search->sysroots->len;
}

static bool matches(const struct elf_view *view, const struct file_query *query)
{
    if (*query->build_id)
        return view->build_id && g_ascii_strcasecmp(view->build_id, query->build_id) == 0;
    return query->link && libdeflate_crc32(0, view->file.bytes, view->file.size) == query->link_crc;
}

static bool has_code(const struct elf_view *view)
{
    for (size_t index = 0; index < view->section_count; index++)
        if (view->section[index].header.sh_flags & SHF_EXECINSTR)
            return view->section[index].content.size;
    return view->segment_count;
}

/** dwz's shared file may hold strings alone. */
static bool has_dwarf(const struct elf_view *view)
{
    return dwarf_file_is_in(view) || (!view->segment_count && elf_view_section(view, ".debug_str"));
}

/** Looks at the path that the parts make. A missing part means that there is none. */
static bool look_at(struct hunt *hunt, int root, const char *folder, const char *name,
                    const char *suffix)
{
    if (!folder || !name)
        return false;
    g_autofree char *stem = g_build_filename(folder, name, NULL);
    g_autofree char *path = g_strconcat(stem, suffix, NULL);
    SCOPED(elf_file_guard) struct elf_file *file = elf_file_open(root, path);
    if (!file)
        return false;
    bool wants_code = hunt->query->role == FILE_BINARY;
    bool is_best = wants_code ? has_code(&file->view) : has_dwarf(&file->view);
    if (!is_best &&
        (wants_code || hunt->found || !elf_view_section_of_type(&file->view, SHT_SYMTAB)))
        return false;
    if (!matches(&file->view, hunt->query)) {
        if (!hunt->mismatch)
            hunt->mismatch = g_steal_pointer(&path);
        return false;
    }
    elf_file_close(hunt->found);
    hunt->found = g_steal_pointer(&file);
    return is_best;
}

/** The places in a folder such as /usr/lib/debug. */
static bool look_in_debug_dir(struct hunt *hunt, int root, const char *top)
{
    g_autofree char *mirror = g_build_filename(top, hunt->folder, NULL);
    return look_at(hunt, root, top, hunt->by_id, ".debug") ||
           look_at(hunt, root, top, hunt->by_id, "") ||
           look_at(hunt, root, mirror, hunt->query->link, "") ||
           look_at(hunt, root, mirror, hunt->name, ".debug") ||
           look_at(hunt, root, mirror, hunt->name, "");
}

static bool look_in_root(struct hunt *hunt, int root)
{
    const char *link = hunt->query->link;
    g_autofree char *hidden = g_build_filename(hunt->folder, ".debug", NULL);
    return look_in_debug_dir(hunt, root, SYSTEM_DEBUG_DIR) ||
           look_at(hunt, root, link && link[0] == '/' ? "/" : hunt->folder, link, "") ||
           look_at(hunt, root, hidden, link, "") ||
           look_at(hunt, root, hunt->folder, hunt->name, ".debug");
}

static bool look_in_user_folders(struct file_search *search, struct hunt *hunt)
{
    for (char **top = search->debug_dirs; *top; top++)
        if (look_in_debug_dir(hunt, ELF_FILE_OWN_ROOT, *top) ||
            look_at(hunt, ELF_FILE_OWN_ROOT, *top, hunt->query->link, "") ||
            look_at(hunt, ELF_FILE_OWN_ROOT, *top, hunt->name, ".debug") ||
            look_at(hunt, ELF_FILE_OWN_ROOT, *top, hunt->name, ""))
            return true;
    for (unsigned index = 0; index < search->sysroots->len; index++) {
        int root = g_array_index(search->sysroots, int, index);
        if (look_at(hunt, root, hunt->folder, hunt->name, "") || look_in_root(hunt, root) ||
            look_at(hunt, root, "/", hunt->name, ""))
            return true;
    }
    return false;
}

static bool look_under_any_name(struct file_search *search, struct hunt *hunt)
{
    if (!search->by_build_id)
        search->by_build_id = folder_index_build(search->debug_dirs);
    g_autofree char *id = g_ascii_strdown(hunt->query->build_id, -1);
    GPtrArray *paths = g_hash_table_lookup(search->by_build_id, id);
    for (unsigned index = 0; paths && index < paths->len; index++)
        if (look_at(hunt, ELF_FILE_OWN_ROOT, "", paths->pdata[index], ""))
            return true;
    return false;
}

static bool look_on_servers(struct hunt *hunt)
{
    const struct file_query *query = hunt->query;
    g_autofree char *path =
        debuginfod_fetch(query->role == FILE_BINARY ? "executable" : "debuginfo", query->build_id);
    return look_at(hunt, ELF_FILE_OWN_ROOT, "", path, "");
}

/** Ours may be quite another system, so that files of another build are no news. */
static bool look_in_own_root(struct hunt *hunt)
{
    char *mismatch = g_steal_pointer(&hunt->mismatch);
    bool is_over =
        look_in_root(hunt, ELF_FILE_OWN_ROOT) ||
        (hunt->query->root < 0 && look_at(hunt, ELF_FILE_OWN_ROOT, hunt->folder, hunt->name, ""));
    g_free(hunt->mismatch);
    hunt->mismatch = mismatch;
    return is_over;
}

static bool look_everywhere(struct file_search *search, struct hunt *hunt)
{
    int root = hunt->query->root;
    return look_in_user_folders(search, hunt) || (root >= 0 && look_in_root(hunt, root)) ||
           look_in_own_root(hunt) ||
           (hunt->by_id && (look_under_any_name(search, hunt) || look_on_servers(hunt)));
}

/** A profile can claim any text as a build id, and this one goes into paths and a command. */
static char *path_by_id(const char *build_id)
{
    g_autofree char *id = g_ascii_strdown(build_id, -1);
    size_t length = strspn(id, "0123456789abcdef");
    bool is_valid = !id[length] && length > 2 && length % 2 == 0 && length <= MAX_BUILD_ID * 2;
    return is_valid ? g_strdup_printf(".build-id/%.2s/%s", id, id + 2) : NULL;
}

struct elf_file *file_search_find(struct file_search *search, const struct file_query *query)
{
    g_autofree char *by_id = path_by_id(query->build_id);
    g_autofree char *folder = g_path_get_dirname(query->path);
    g_autofree char *name = g_path_get_basename(query->path);
    struct hunt hunt = {query, by_id, folder, name};
    if (by_id || query->link)
        look_everywhere(search, &hunt);
    if (hunt.mismatch && !hunt.found && !query->is_shared)
        warning_add("not using %s: it is from another build than the %s that was profiled",
                    hunt.mismatch, name);
    g_free(hunt.mismatch);
    return hunt.found;
}
