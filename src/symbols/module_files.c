#include "symbols/module_files.h"

#include "base/warning.h"
#include "symbols/debug_info.h"
#include "symbols/dwarf_file.h"
#include "symbols/inflate.h"
#include "target/cgroup.h"

enum {

    LOOKUPS_PER_MEMORY_CHECK = 1024,
    PAGE = 4096,
};

struct module_files {
    struct file_search *search;
    char *path, *build_id;
    bool lines;
    struct elf_file *binary, *debug, *shared; // Any may be NULL.
    struct go_table go;
    bool sought_debug, tried_info, tried_mini;
    struct debug_info *info;
    unsigned lookups;
    GBytes *mini; // MiniDebugInfo: the symbols that .dynsym lacks.
    struct symbol_table *mini_symbols;
};

static struct file_query query_for(const struct module_files *files, enum file_role role)
{
    return (struct file_query){role, files->path, files->build_id,
                               files->binary ? image_root(files->binary->image) : -1};
}

static struct span content_of(const struct elf_file *file, const char *name)
{
    const struct elf_section *section = file ? elf_view_section(&file->view, name) : NULL;
    return section ? section->content : (struct span){0};
}

/** NULL when the binary has its own DWARF, or there is none. */
static struct elf_file *debug_file(struct module_files *files)
{
    if (files->sought_debug || (files->binary && dwarf_file_is_in(&files->binary->view)))
        return files->debug;
    files->sought_debug = true;
    struct file_query query = query_for(files, FILE_DEBUG);
    struct span link = content_of(files->binary, ".gnu_debuglink");
    if (*span_string(link, 0)) {
        query.link = span_string(link, 0);
        query.link_crc = span_u32(link, (strlen(query.link) + 4) & ~(size_t)3);
    }
    return files->debug = file_search_find(files->search, &query);
}

struct module_files *module_files_open(const struct profile_mapping *mapping,
                                       struct file_search *search, bool lines)
{
    struct module_files *files = g_new(struct module_files, 1);
    *files =
        (struct module_files){search, g_strdup(mapping->path), g_strdup(mapping->build_id), lines};
    struct file_query query = query_for(files, FILE_BINARY);
    files->binary =
        mapping->image ? elf_file_from_image(mapping->image) : file_search_find(search, &query);
    if (files->binary)
        files->go = go_table_read(&files->binary->view);
    else if (!debug_file(files))
        g_clear_pointer(&files, module_files_close);
    return files;
}

void module_files_close(struct module_files *files)
{
    if (!files)
        return;
    debug_info_close(files->info);
    symbol_table_destroy(files->mini_symbols);
    g_bytes_unref(files->mini);
    elf_file_close(files->binary);
    elf_file_close(files->debug);
    elf_file_close(files->shared);
    g_free(files->path);
    g_free(files->build_id);
    g_free(files);
}

bool module_files_address(const struct module_files *files, const struct profile_mapping *mapping,
                          uint64_t address, uint64_t *linked)
{
    size_t count;
    const Elf64_Phdr *segment =
        image_segments((files->binary ? files->binary : files->debug)->image, &count);
    uint64_t offset = address - mapping->start + mapping->file_offset;
    uint64_t first_page = mapping->start & -(uint64_t)PAGE;
    for (; count--; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        // A debug file has lost its offsets. The mapping is where it was linked, or has its size.
        uint64_t size = segment->p_vaddr % PAGE + segment->p_memsz;
        if (files->binary)
            *linked = offset - segment->p_offset + segment->p_vaddr;
        else if (mapping->start == segment->p_vaddr)
            *linked = address;
        else if (mapping->end - first_page - size < PAGE)
            *linked = address - first_page + (segment->p_vaddr & -(uint64_t)PAGE);
        else
            continue;
        if (*linked - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/** A file that was overwritten in place has another program's names where ours were. */
static bool is_intact(const struct elf_file *file)
{
    if (file && image_was_overwritten(file->image)) {
        warning_add("%s was overwritten while in use, so names may be missing",
                    image_path(file->image));
        return false;
    }
    return file;
}

static bool has_room_for(const struct module_files *files, uint64_t cost)
{
    if (cgroup_can_spare(cost))
        return true;
    warning_add("doing without inlined frames and lines for %s: the cgroup's memory limit is near\n"
                "save the profile as pprof, and name it elsewhere with `sampler report --sysroot`",
                files->path);
    return false;
}

static const struct symbol_table *mini_symbols(struct module_files *files)
{
    struct span packed = files->tried_mini || !is_intact(files->binary)
                             ? (struct span){0}
                             : content_of(files->binary, ".gnu_debugdata");
    files->tried_mini = true;
    if (packed.size && (files->mini = inflate_xz(packed)))
        files->mini_symbols =
            symbol_table_read(g_bytes_get_data(files->mini, NULL), g_bytes_get_size(files->mini));
    else if (packed.size)
        warning_add("the MiniDebugInfo of %s is damaged", files->path);
    return files->mini_symbols;
}

static const struct symbol_table *symbols_of(const struct elf_file *file)
{
    return is_intact(file) ? image_symbols(file->image) : NULL;
}

bool module_files_has_symbols(struct module_files *files)
{
    return files->go.function_count || content_of(files->binary, ".symtab").size ||
           content_of(files->binary, ".gnu_debugdata").size || debug_file(files);
}

bool module_files_has_source(struct module_files *files)
{
    const struct elf_file *owner = debug_file(files) ? files->debug : files->binary;
    return files->go.function_count || (owner && dwarf_file_is_in(&owner->view));
}

/** Keeps the nearer of two guesses. Returns whether `best` is now certain. */
static bool improve(const struct symbol_table *table, uint64_t address, struct symbol *best)
{
    struct symbol symbol;
    if (table && symbol_table_at(table, address, &symbol) &&
        (!best->name || !symbol.size_is_guess || symbol.start > best->start))
        *best = symbol;
    return best->name && !best->size_is_guess;
}

const char *module_files_symbol(struct module_files *files, uint64_t address)
{
    struct symbol best = {0};
    if (improve(symbols_of(files->binary), address, &best) ||
        improve(symbols_of(debug_file(files)), address, &best) ||
        improve(mini_symbols(files), address, &best))
        return best.name;
    // A symbol with no size must not swallow the stripped functions after it.
    uint64_t start;
    bool is_another = files->binary &&
                      image_function_start(files->binary->image, address, &start) &&
                      start > best.start;
    return is_another ? NULL : best.name;
}

uint64_t module_files_function_start(const struct module_files *files, uint64_t address)
{
    uint64_t start;
    return files->binary && image_function_start(files->binary->image, address, &start) ? start
                                                                                        : address;
}

/** `.gnu_debugaltlink` is a path, which is relative to the debug file, and a build id. */
static void find_shared(struct module_files *files, const struct elf_file *owner)
{
    struct span link = content_of(owner, ".gnu_debugaltlink");
    struct file_query query = query_for(files, FILE_DEBUG);
    query.link = span_string(link, 0);
    g_autofree char *build_id = elf_view_hex(span_from(link, strlen(query.link) + 1));
    query.build_id = build_id;
    query.path = image_path(owner->image);
    query.is_shared = true;
    if (*build_id && !(files->shared = file_search_find(files->search, &query)))
        warning_add("some inlined frames of %s are missing: cannot find its dwz file %s",
                    files->path, query.link);
}

static void open_info(struct module_files *files)
{
    files->tried_info = true;
    const struct elf_file *owner = debug_file(files) ? files->debug : files->binary;
    if (!is_intact(owner) || !dwarf_file_is_in(&owner->view))
        return;
    find_shared(files, owner);
    const struct elf_view *shared = files->shared ? &files->shared->view : NULL;
    if (!has_room_for(files, dwarf_file_cost(&owner->view, files->lines) +
                                 (shared ? dwarf_file_cost(shared, false) : 0)))
        return;
    if (!(files->info = debug_info_open(&owner->view, shared, files->lines)))
        warning_add(
            "the debug information in %s is damaged, so it gives no inlined frames or lines",
            image_path(owner->image));
}

bool module_files_frames(struct module_files *files, uint64_t address, struct source_frames *frames)
{
    frames->count = 0;
    if (files->go.function_count && is_intact(files->binary))
        go_table_frames(&files->go, address, frames);
    if (frames->count)
        return true;
    if (!files->tried_info)
        open_info(files);
    if (files->info &&
        (!is_intact(files->debug ? files->debug : files->binary) ||
         (++files->lookups % LOOKUPS_PER_MEMORY_CHECK == 0 && !has_room_for(files, 0))))
        g_clear_pointer(&files->info, debug_info_close);
    const char *fault = files->info ? debug_info_frames(files->info, address, frames) : NULL;
    if (fault)
        warning_add("some inlined frames of %s are missing: %s", files->path, fault);
    return false;
}
