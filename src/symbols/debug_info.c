#include "symbols/debug_info.h"

#include "symbols/dwarf_file.h"
#include "symbols/dwarf_name.h"
#include "symbols/dwarf_scopes.h"
#include "symbols/dwarf_units.h"

#include <dwarf.h>
#include <glib.h>

struct debug_info {
    struct dwarf_file *file;
    struct dwarf_units *units;
    struct dwarf_scopes *scopes;
    struct dwarf_names *names;
    bool lines;
    GPtrArray *paths; // Those made for the last answer.
};

struct debug_info *debug_info_open(const struct elf_view *view, const struct elf_view *shared,
                                   bool lines)
{
    struct dwarf_file *file = dwarf_file_open(view, shared, lines);
    if (!file)
        return NULL;
    struct debug_info *info = g_new(struct debug_info, 1);
    *info = (struct debug_info){file,
                                dwarf_units_create(file),
                                dwarf_scopes_create(),
                                dwarf_names_create(file),
                                lines,
                                g_ptr_array_new_with_free_func(g_free)};

    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    g_ptr_array_unref(info->paths);
    dwarf_names_destroy(info->names);
    dwarf_scopes_destroy(info->scopes);
    dwarf_units_destroy(info->units);
    dwarf_file_close(info->file);
    g_free(info);
}

/** A path is relative to where its unit was compiled, unless libdw has already joined the two. */
static const char *whole_path(struct debug_info *info, Dwarf_Die *unit, const char *path)
{
    Dwarf_Attribute value;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value));
    if (!path || path[0] == '/' || !folder || folder[0] != '/')
        return path ? path : "";
    char *whole = g_canonicalize_filename(path, folder);
    g_ptr_array_add(info->paths, whole);
    return whole;
}

static void place_at_address(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
                             struct source_frame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        frame->file = whole_path(info, unit, dwarf_linesrc(row, NULL, NULL));
        frame->line = (uint32_t)line;
    }
}

static void place_at_call(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *call,
                          struct source_frame *frame)
{
    Dwarf_Attribute value;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &value), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &value), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        frame->file = whole_path(info, unit, dwarf_filesrc(files, file, NULL, NULL));
        frame->line = (uint32_t)line;
    }
}

static const char *fault_of(const struct debug_info *info, Dwarf_Die *unit)
{
    if (dwarf_units_met_damage(info->units) || dwarf_scopes_met_damage(info->scopes))
        return "its debug information is damaged";
    bool is_split =
        unit && (dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name));
    return is_split ? "it was built with -gsplit-dwarf, and .dwo files are not read" : NULL;
}

const char *debug_info_frames(struct debug_info *info, uint64_t address,
                              struct source_frames *frames)
{
    g_ptr_array_set_size(info->paths, 0);
    frames->count = 0;
    Dwarf_Die unit, chain[MAX_INLINE_DEPTH];
    if (!dwarf_units_at(info->units, address, &unit))
        return fault_of(info, NULL);
    unsigned depth = dwarf_scopes_chain(info->scopes, &unit, address, chain);
    // Assembly has lines but may have no functions.
    frames->count = MAX(depth, 1);
    for (unsigned index = 0; index < frames->count; index++) {
        struct source_frame *frame = &frames->frame[index];
        *frame = (struct source_frame){
            depth ? dwarf_names_get(info->names, &chain[depth - 1 - index]) : "", ""};
        if (info->lines && index == 0)
            place_at_address(info, &unit, address, frame);
        else if (info->lines)
            place_at_call(info, &unit, &chain[depth - index], frame);
    }
    return fault_of(info, &unit);
}
