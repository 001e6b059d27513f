#include "symbols/module.h"

#include "symbols/function_name.h"
#include "symbols/module_files.h"

struct module {
    struct module_files *files; // NULL if none was found.
    bool full_names, lines;
    GHashTable *answers; // By link-time address.
    GHashTable *shown;   // By linkage name: demangling takes longer than the lookup.
    GStringChunk *text;
};

struct module *module_open(const struct profile_mapping *mapping, struct file_search *search,
                           bool full_names, bool lines)
{
    struct module *module = g_new(struct module, 1);
    *module = (struct module){module_files_open(mapping, search, lines),
                              full_names,
                              lines,
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_string_chunk_new(4096)};
    return module;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    module_files_close(module->files);
    g_hash_table_unref(module->answers);
    g_hash_table_unref(module->shown);
    g_string_chunk_free(module->text);
    g_free(module);
}

static char *keep(struct module *module, const char *text)
{
    return g_string_chunk_insert_const(module->text, text);
}

static void add_frame(struct module *module, struct module_answer *answer,
                      const struct source_frame *source, bool is_final)
{
    char *linkage = keep(module, source->name);
    char *shown = is_final ? linkage : g_hash_table_lookup(module->shown, linkage);
    if (!shown)
        g_hash_table_insert(module->shown, linkage,
                            shown = function_name_tidy(linkage, module->full_names));
    answer->frame[answer->count++] =
        (struct module_frame){shown,
                              {linkage, module->lines ? keep(module, source->file) : "",
                               module->lines ? source->line : 0}};
}

static struct module_answer *look_up(struct module *module, const char *path, uint64_t address)
{
    struct source_frames frames;
    bool is_go = module_files_frames(module->files, address, &frames);
    struct module_answer *answer =
        g_malloc0(sizeof *answer + MAX(frames.count, 1) * sizeof *answer->frame);
    answer->has_source = frames.count;
    if (!frames.count)
        frames.frame[frames.count++] = (struct source_frame){"", ""};

    // The symbol names the function itself, so that it reads the same with and without DWARF.
    struct source_frame *outermost = &frames.frame[frames.count - 1];
    const char *symbol = is_go ? NULL : module_files_symbol(module->files, address);
    if (symbol)
        outermost->name = symbol;
    for (struct source_frame *frame = frames.frame; frame <= outermost; frame++)
        if (*frame->name || frame == outermost)
            add_frame(module, answer, frame, is_go);
    answer->is_named = *outermost->name;
    if (!answer->is_named) {
        g_autofree char *name =
            function_name_for_offset(path, module_files_function_start(module->files, address));
        answer->frame[answer->count - 1].name = keep(module, name);
    }
    return answer;
}

const struct module_answer *module_name(struct module *module,
                                        const struct profile_mapping *mapping, uint64_t address)
{
    uint64_t linked;
    if (!module->files || !module_files_address(module->files, mapping, address, &linked))
        return NULL;
    struct module_answer *answer = g_hash_table_lookup(module->answers, (void *)linked);
    if (!answer)
        g_hash_table_insert(module->answers, (void *)linked,
                            answer = look_up(module, mapping->path, linked));
    return answer;
}
