#include "symbols/symbolizer.h"

#include "base/warning.h"
#include "code/jit_table.h"
#include "symbols/debuginfod.h"
#include "symbols/function_name.h"
#include "symbols/jit_name.h"
#include "symbols/module.h"

#include <inttypes.h>
#include <stdlib.h>

struct symbolizer {
    struct symbolizer_options options;
    struct file_search *search;
    GHashTable *modules; // Those that the last profile used, by `module_key`.
};

/** The naming of one profile. */
struct naming {
    struct symbolizer *symbolizer;
    struct profile *profile;
    GHashTable *earlier_modules;
    struct module **module; // By mapping; NULL until needed.
    bool *has_gaps;         // By mapping: whether it came with code that has no name.
    GHashTable *jit_lines;  // By the runtime's name, as the profile interned it.
};

static GHashTable *modules_create(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (void *)module_close);
}

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
    struct symbolizer *symbolizer = g_new(struct symbolizer, 1);
    *symbolizer = (struct symbolizer){
        *options, file_search_create(options->debug_dirs, options->sysroots), modules_create()};
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_hash_table_unref(symbolizer->modules);
    file_search_destroy(symbolizer->search);
    g_free(symbolizer);
}

static char *module_key(const struct profile_mapping *mapping)
{
    return mapping->image ? g_strdup_printf("image %" PRIu64, image_serial(mapping->image))
                          : g_strdup_printf("file %s %s", mapping->build_id, mapping->path);
}

static struct module *module_of(struct naming *naming, uint32_t mapping_id)
{
    if (naming->module[mapping_id])
        return naming->module[mapping_id];
    struct symbolizer *symbolizer = naming->symbolizer;
    const struct profile_mapping *mapping = profile_mapping_at(naming->profile, mapping_id);
    g_autofree char *key = module_key(mapping);
    void *module = g_hash_table_lookup(symbolizer->modules, key);
    if (!module) {
        g_autofree void *earlier_key = NULL;
        if (!g_hash_table_steal_extended(naming->earlier_modules, key, &earlier_key, &module))
            module = module_open(mapping, symbolizer->search, symbolizer->options.full_names,
                                 symbolizer->options.lines);
        g_hash_table_insert(symbolizer->modules, g_steal_pointer(&key), module);
    }
    return naming->module[mapping_id] = module;
}

static struct profile_line line_for(struct profile *profile, const char *name,
                                    const char *system_name, const char *file, uint32_t line)
{
    struct profile_function function = {name, system_name, file};
    return (struct profile_line){profile_add_function(profile, &function), line};
}

static void name_plainly(struct profile *profile, uint32_t id, const char *name)
{
    struct profile_line line = line_for(profile, name, "", "", 0);
    profile_name_location(profile, id, &line, 1);
}

/** The function that the location is in, or NULL if it has none yet. */
static const struct profile_function *function_of(const struct profile *profile,
                                                  const struct profile_location *location)
{
    return location->line_count
               ? profile_function_at(profile, location->line[location->line_count - 1].function)
               : NULL;
}

static bool lacks_name(const struct profile_function *function)
{
    return !function || !*function->name || function_name_is_unnamed(function->name);
}

static void name_from_runtime(struct naming *naming, uint32_t id, const char *raw)
{
    struct profile *profile = naming->profile;
    void *key = (void *)(uintptr_t)profile_intern(profile, raw);
    struct profile_line *line = g_hash_table_lookup(naming->jit_lines, key);
    if (!line) {
        SCOPED(jit_name_clear) struct jit_name name = jit_name_parse(raw);
        const struct symbolizer_options *options = &naming->symbolizer->options;
        g_hash_table_insert(naming->jit_lines, key, line = g_new(struct profile_line, 1));
        *line = line_for(profile, options->full_names ? raw : name.function, raw,
                         options->lines ? name.file : "", options->lines ? name.line : 0);
    }
    profile_name_location(profile, id, line, 1);
}

static void name_jit(struct naming *naming, uint32_t id, const struct profile_mapping *mapping)
{
    const struct profile_location *location = profile_location_at(naming->profile, id);
    const struct profile_function *function = function_of(naming->profile, location);
    if (function && *function->system_name) {
        if ((mapping && mapping->jit) || !*function->name || naming->symbolizer->options.full_names)
            name_from_runtime(naming, id, function->system_name);
        return;
    }
    if (!lacks_name(function))
        return;
    g_autofree char *late =
        mapping && mapping->jit ? jit_table_late_name(mapping->jit, location->address) : NULL;
    if (late)
        name_from_runtime(naming, id, late);
    else
        name_plainly(naming->profile, id, FRAME_JIT);
}

/** Returns whether it gave names. A saved profile keeps those that say more than we found. */
static bool name_from_module(struct naming *naming, uint32_t id,
                             const struct profile_mapping *mapping)
{
    struct profile *profile = naming->profile;
    const struct profile_location *location = profile_location_at(profile, id);
    const struct profile_function *function = function_of(profile, location);
    bool is_worth_seeking = !function || file_search_has_folders(naming->symbolizer->search) ||
                            (naming->has_gaps[location->mapping] && debuginfod_is_usable());
    if (!mapping->image && !is_worth_seeking)
        return false;
    const struct module_answer *answer =
        module_name(module_of(naming, location->mapping), mapping, location->address);
    if (!answer || (function && !answer->is_named) ||
        (!lacks_name(function) && !answer->has_source))
        return false;
    struct profile_line lines[MAX_INLINE_DEPTH];
    for (unsigned index = 0; index < answer->count; index++) {
        const struct source_frame *source = &answer->frame[index].source;
        lines[index] =
            line_for(profile, answer->frame[index].name, source->name, source->file, source->line);
    }
    profile_name_location(profile, id, lines, answer->count);
    return true;
}

/** Other profilers leave demangling to the reader, and --full-names applies to saved names too. */
static void reword(struct naming *naming, uint32_t id)
{
    struct profile *profile = naming->profile;
    const struct profile_location *location = profile_location_at(profile, id);
    bool full = naming->symbolizer->options.full_names;
    g_autofree struct profile_line *lines = NULL;
    for (uint32_t index = 0; index < location->line_count; index++) {
        struct profile_line line = location->line[index];
        const struct profile_function *function = profile_function_at(profile, line.function);
        const char *linkage = function->system_name;
        bool is_raw =
            !*function->name || (function->name == linkage && function_name_is_mangled(linkage));
        if (!*linkage || !(is_raw || full))
            continue;
        g_autofree char *name = function_name_tidy(linkage, full);
        if (!lines)
            lines = g_memdup2(location->line, location->line_count * sizeof *lines);
        lines[index] = line_for(profile, name, linkage, function->file, line.line);
    }
    if (lines)
        profile_name_location(profile, id, lines, location->line_count);
}

static void name_by_offset(struct naming *naming, uint32_t id,
                           const struct profile_mapping *mapping)
{
    uint64_t address = profile_location_at(naming->profile, id)->address;
    g_autofree char *name = mapping && *mapping->path
                                ? function_name_for_offset(mapping->path, address - mapping->start +
                                                                              mapping->file_offset)
                                : NULL;
    name_plainly(naming->profile, id, name ? name : FRAME_UNKNOWN);
}

static void name_location(struct naming *naming, uint32_t id)
{
    struct profile *profile = naming->profile;
    const struct profile_location *location = profile_location_at(profile, id);
    const struct profile_mapping *mapping =
        location->mapping == PROFILE_NONE ? NULL : profile_mapping_at(profile, location->mapping);
    if (location->kind == LOCATION_JIT) {
        name_jit(naming, id, mapping);
        return;
    }
    if (location->kind == LOCATION_NATIVE && mapping && name_from_module(naming, id, mapping))
        return;
    if (location->line_count)
        reword(naming, id);
    else
        name_by_offset(naming, id, mapping);
}

/** Returns, for each mapping, whether some of its code has no name. The caller g_frees it. */
static bool *find_gaps(const struct profile *profile)
{
    bool *has_gaps = g_new0(bool, profile->mappings->len + 1);
    for (uint32_t id = 0; id < profile->locations->len; id++) {
        const struct profile_location *location = profile_location_at(profile, id);
        if (location->kind == LOCATION_NATIVE && location->mapping != PROFILE_NONE &&
            !has_gaps[location->mapping])
            has_gaps[location->mapping] = lacks_name(function_of(profile, location));
    }
    return has_gaps;
}

/** The user who names folders expects them to help, and should hear where they did not. */
static void warn_of_missing_files(const struct profile *profile)
{
    bool *has_gaps = find_gaps(profile);
    for (uint32_t id = 0; id < profile->mappings->len; id++) {
        const struct profile_mapping *mapping = profile_mapping_at(profile, id);
        if (!has_gaps[id] || mapping->image || !*mapping->path || *mapping->path == '[')
            continue;
        if (*mapping->build_id)
            warning_add("found no file that names all of %s (build id %s)", mapping->path,
                        mapping->build_id);
        else
            warning_add("cannot name %s from a file: it has no build id to match", mapping->path);
    }
    g_free(has_gaps);
}

static int compare_addresses(const void *left, const void *right, void *profile)
{
    const struct profile_location *a = profile_location_at(profile, *(const uint32_t *)left);
    const struct profile_location *b = profile_location_at(profile, *(const uint32_t *)right);
    if (a->mapping != b->mapping)
        return a->mapping < b->mapping ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

/** Returns the locations' ids, to g_free, in the order in which each unit of DWARF is read once. */
static uint32_t *in_address_order(struct profile *profile)
{
    uint32_t *ids = g_new(uint32_t, profile->locations->len + 1);
    for (uint32_t id = 0; id < profile->locations->len; id++)
        ids[id] = id;
    qsort_r(ids, profile->locations->len, sizeof *ids, compare_addresses, profile);
    return ids;
}

void symbolizer_name(struct symbolizer *symbolizer, struct profile *profile)
{
    struct naming naming = {
        .symbolizer = symbolizer,
        .profile = profile,
        .earlier_modules = symbolizer->modules,
        .module = g_new0(struct module *, profile->mappings->len),
        .has_gaps = find_gaps(profile),
        .jit_lines = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    symbolizer->modules = modules_create();
    uint32_t *ids = in_address_order(profile);
    for (uint32_t index = 0; index < profile->locations->len; index++)
        name_location(&naming, ids[index]);
    g_free(ids);
    g_hash_table_unref(naming.earlier_modules);
    g_free(naming.module);
    g_free(naming.has_gaps);
    g_hash_table_unref(naming.jit_lines);
    if (file_search_has_folders(symbolizer->search))
        warn_of_missing_files(profile);
}
