#include "base/clock.h"
#include "code/jit_finder.h"
#include "heap/runtime.h"
#include "heap/session.h"
#include "recording/checkup.h"
#include "symbols/language.h"
#include "symbols/module_files.h"

#include <string.h>

enum {
    MOST_FILES_LISTED = 6
};

static struct image *image_at_index(const GArray *modules, unsigned index)
{
    return g_array_index(modules, struct code_region, index).image;
}

static bool holds_hook(const struct mapping *mapping, const struct agent_registry *registry)
{
    for (size_t index = 0; index < MIN(registry->count, AGENT_HOOKS); index++) {
        if (registry->undo[index].slot - mapping->start < mapping->end - mapping->start)
            return true;
    }
    return false;
}

/** The heap agent and its hooks stay after a profile, and are no JIT's. */
static bool has_jit_code(struct address_space *space, const struct maps *maps)
{
    struct agent_registry registry = {0};
    g_autoptr(GArray) suspects = g_array_new(false, false, sizeof(struct mapping));
    for (const struct mapping *each = maps->mapping; each < maps->mapping + maps->count; each++) {
        if (each->executable && !g_str_has_prefix(each->path, "[v") &&
            address_space_find(space, each->start, clock_now()).kind == CODE_JIT &&
            !residence_peek(address_space_process(space), each->start, &registry))
            g_array_append_vals(suspects, each, 1);
    }
    for (unsigned index = 0; index < suspects->len; index++) {
        if (!holds_hook(&g_array_index(suspects, struct mapping, index), &registry))
            return true;
    }
    return false;
}

/** Returns `a perf map` or `a jitdump` if the process has one that names something, or NULL. */
static const char *find_jit_names(struct process *process, const struct maps *maps)
{
    struct jit_finder *finder = jit_finder_create(process);
    struct jit_file *dump = jit_finder_jitdump(finder, maps), *map = jit_finder_perf_map(finder);
    const char *found = dump                                              ? "a jitdump"
                        : map && jit_file_update(map, 0) != JIT_UNCHANGED ? "a perf map"
                                                                          : NULL;
    jit_file_close(dump);
    jit_file_close(map);
    jit_finder_destroy(finder);
    return found;
}

static void describe_language(GArray *checkup, const struct language *language, const char *names,
                              pid_t pid)
{
    g_autofree char *advice = language->advice ? language_advice(language, pid) : NULL;
    if (!advice)
        checkup_add(checkup, DIAGNOSIS_OK, "runtime", NULL, "%s: it needs no flag", language->name);
    else if (names && language->has_perf_support)
        checkup_add(checkup, DIAGNOSIS_OK, "runtime", language->map_goes_stale ? advice : NULL,
                    "%s: %s names its code", language->name, names);
    else
        checkup_add(checkup, DIAGNOSIS_LIMITED, "runtime", advice,
                    "%s: its functions will have no names", language->name);
}

static void check_runtimes(GArray *checkup, struct address_space *space, const GArray *modules)
{
    struct process *process = address_space_process(space);
    SCOPED(maps_guard) struct maps *maps = maps_read(process);
    const char *names = maps ? find_jit_names(process, maps) : NULL;
    bool is_present[LANGUAGE_COUNT] = {0}, needs_advice = false;
    for (unsigned index = 0; index < modules->len; index++) {
        const struct language *language = language_of_image(image_at_index(modules, index));
        if (language) {
            is_present[language - LANGUAGES] = true;
            needs_advice |= language->advice != NULL;
        }
    }
    is_present[0] = !needs_advice && (names || (maps && has_jit_code(space, maps)));
    unsigned before = checkup->len;
    for (size_t index = 0; index < LANGUAGE_COUNT; index++) {
        if (is_present[index])
            describe_language(checkup, &LANGUAGES[index], names, process_pid(process));
    }
    if (checkup->len == before)
        checkup_add(checkup, DIAGNOSIS_OK, "runtime", NULL, "native code: it needs no flag");
}

static void list_file(GString *list, unsigned position, const struct image *image)
{
    g_autofree char *name = g_path_get_basename(image_path(image));
    if (position < MOST_FILES_LISTED)
        g_string_append_printf(list, "%s%s", position ? ", " : "", name);
    else if (position == MOST_FILES_LISTED)
        g_string_append(list, ", ...");
}

static void check_symbols(GArray *checkup, const GArray *modules, const struct image *program)
{
    struct file_search *search = file_search_create(NULL, NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned stripped = 0;
    bool lacks_source = false;
    for (unsigned index = 0; index < modules->len; index++) {
        struct image *image = image_at_index(modules, index);
        struct profile_mapping mapping = {image_path(image), image_build_id(image), .image = image};
        struct module_files *module = module_files_open(&mapping, search, false);
        if (!module_files_has_symbols(module))
            list_file(list, stripped++, image);
        else if (image == program)
            lacks_source = !module_files_has_source(module);
        module_files_close(module);
    }
    file_search_destroy(search);
    if (stripped)
        checkup_add(checkup, DIAGNOSIS_LIMITED, "symbols",
                    "install their debug packages, give --debug-dir or --sysroot, or set "
                    "DEBUGINFOD_URLS\nor save the profile as pprof, and name it elsewhere with "
                    "`sampler report --sysroot`",
                    "only exported functions have names in %u of %u files: %s", stripped,
                    modules->len, list->str);
    else
        checkup_add(checkup, DIAGNOSIS_OK, "symbols", NULL, "every file has them");
    if (lacks_source)
        checkup_add(checkup, DIAGNOSIS_LIMITED, "symbols", "build it with -g, or give --debug-dir",
                    "%s has no debug information: no inlined frames or lines", image_path(program));
}

static void check_heap(GArray *checkup, struct address_space *space)
{
    struct error err;
    SCOPED(heap_session_guard) struct heap_session *session =
        heap_session_prepare(space, &(struct heap_options){0}, &err);
    if (!session) {
        fail(&err, err.errnum, err.remedy, "--mode heap is refused: %s", err.cause);
        checkup_add_error(checkup, DIAGNOSIS_LIMITED, "heap", &err);
        return;
    }
    const char *allocator = allocator_name(session->allocators->allocators->pdata[0]);
    const struct runtime_heap *hidden = runtime_heap_find(space);
    if (hidden)
        checkup_add(checkup, DIAGNOSIS_LIMITED, "heap", hidden->next_step,
                    "--mode heap sees the malloc of %s, but not %s", allocator, hidden->place);
    else
        checkup_add(checkup, DIAGNOSIS_OK, "heap", NULL, "--mode heap can hook the malloc of %s%s",
                    allocator, session->filters ? ", and the seccomp filter allows it" : "");
}

void checkup_code(GArray *checkup, struct process *process)
{
    struct image_store *store = image_store_create();
    struct address_space *space = address_space_create(store, process);
    g_autoptr(GArray) modules = allocator_list_modules(space);
    check_runtimes(checkup, space, modules);
    check_symbols(checkup, modules, address_space_program(space));
    check_heap(checkup, space);
    address_space_destroy(space);
    image_store_destroy(store);
}
