#include "heap/allocator.h"

#include "base/clock.h"
#include "code/symbol_table.h"
#include "heap/entry_points.h"
#include "heap/shortcuts.h"

#include <errno.h>
#include <string.h>

/** A function that tells one allocator from the others. */
static const struct {
    const char *prefix, *sign;
    enum allocator_kind kind;
} SIGNS[] = {
    {"tc_", "tc_new", ALLOCATOR_TCMALLOC},
    {"", "mallocx", ALLOCATOR_JEMALLOC},
    {"", "mallctl", ALLOCATOR_JEMALLOC},
    {"je_", "je_mallctl", ALLOCATOR_JEMALLOC},
    {"_rjem_", "_rjem_malloc", ALLOCATOR_JEMALLOC},
    {"", "gnu_get_libc_version", ALLOCATOR_GLIBC},
    {"", "_int_malloc", ALLOCATOR_GLIBC},
    {"", "__dls3", ALLOCATOR_MUSL},
    {"", "__libc_malloc_impl", ALLOCATOR_MUSL},
    {"", "realloc", ALLOCATOR_OTHER},
};

uint64_t allocator_function(const struct allocator *allocator, const char *prefix, const char *name)
{
    g_autofree char *full = g_strconcat(prefix, name, NULL);
    struct symbol symbol;
    return symbol_table_named(image_symbols(allocator->image), full, &symbol)
               ? allocator->bias + symbol.start
               : 0;
}

static const char *file_name(const struct image *image)
{
    const char *slash = strrchr(image_path(image), '/');
    return slash ? slash + 1 : image_path(image);
}

const char *allocator_name(const struct allocator *allocator)
{
    static const char *const names[] = {"glibc", "musl", "jemalloc", "tcmalloc"};
    return allocator->kind == ALLOCATOR_OTHER ? file_name(allocator->image)
                                              : names[allocator->kind];
}

bool allocator_is_loader(const struct image *image)
{
    return g_str_has_prefix(file_name(image), "ld-linux") ||
           g_str_has_prefix(file_name(image), "ld-2.");
}

GArray *allocator_list_modules(struct address_space *space)
{
    GArray *modules = g_array_new(false, false, sizeof(struct code_region));
    SCOPED(maps_guard) struct maps *maps = maps_read(address_space_process(space));
    struct code_region last = {0};
    for (size_t index = 0; maps && index < maps->count; index++) {
        if (!maps->mapping[index].executable || !maps->mapping[index].inode)
            continue;
        struct code_region region =
            address_space_find(space, maps->mapping[index].start, clock_now());
        if (region.kind == CODE_IMAGE && (region.image != last.image || region.bias != last.bias)) {
            last = region;
            g_array_append_val(modules, last);
        }
    }
    return modules;
}

static void allocator_free(void *data)
{
    struct allocator *allocator = data;
    image_unref(allocator->image);
    g_free(allocator);
}

static bool is_known(const struct allocator_set *set, uint64_t malloc_address)
{
    for (unsigned index = 0; index < set->allocators->len; index++) {
        const struct allocator *known = set->allocators->pdata[index];
        if (allocator_function(known, known->prefix, "malloc") == malloc_address)
            return true;
    }
    return false;
}

static void add_module(struct allocator_set *set, const struct code_region *module, bool is_program)
{
    for (size_t index = 0; index < G_N_ELEMENTS(SIGNS); index++) {
        struct allocator found = {SIGNS[index].kind, module->image, module->bias,
                                  SIGNS[index].prefix, is_program};
        uint64_t malloc_address = allocator_function(&found, found.prefix, "malloc");
        if (!malloc_address || !allocator_function(&found, "", SIGNS[index].sign) ||
            is_known(set, malloc_address))
            continue;
        struct allocator *allocator = g_memdup2(&found, sizeof found);
        image_ref(allocator->image);
        g_ptr_array_add(set->allocators, allocator);
        entry_points_add(set, allocator);
    }
}

static bool fail_none(struct address_space *space, struct error *err)
{
    struct process *process = address_space_process(space);
    struct image *program = address_space_program(space);
    struct symbol symbol;
    if (!program || !process_is_alive(process))
        return fail(err, process_is_alive(process) ? 0 : ESRCH, NULL,
                    "cannot read the program of process %d", process_pid(process));
    if (symbol_table_named(image_symbols(program), "runtime.mallocgc", &symbol))
        return fail(err, 0, "use Go's own heap profile: net/http/pprof or runtime/pprof",
                    "process %d is a Go program, whose allocator cannot be hooked",
                    process_pid(process));
    return fail(err, 0,
                "a static program needs its symbols: run a build that is not stripped, or link "
                "it dynamically",
                "found no `malloc` in process %d: %s is static and stripped, or never allocates",
                process_pid(process), image_path(program));
}

struct allocator_set *allocator_set_find(struct address_space *space, struct error *err)
{
    SCOPED(allocator_set_guard) struct allocator_set *set =
        g_atomic_rc_box_new0(struct allocator_set);
    set->allocators = g_ptr_array_new_with_free_func(allocator_free);
    set->gaps = g_ptr_array_new_with_free_func(g_free);
    set->entries = g_array_new(false, false, sizeof(struct allocator_entry));
    set->shortcut_places = shortcuts_find_places(space);
    g_autoptr(GArray) modules = allocator_list_modules(space);
    for (unsigned index = 0; index < modules->len; index++) {
        const struct code_region *module = &g_array_index(modules, struct code_region, index);
        // An old loader has a `malloc` of its own for its start.
        if (!allocator_is_loader(module->image))
            add_module(set, module, module->image == address_space_program(space));
    }
    return set->allocators->len > 0 || fail_none(space, err) ? g_steal_pointer(&set) : NULL;
}

struct allocator_set *allocator_set_ref(struct allocator_set *set)
{
    return g_atomic_rc_box_acquire(set);
}

static void allocator_set_clear(void *data)
{
    struct allocator_set *set = data;
    g_ptr_array_unref(set->allocators);
    g_array_unref(set->entries);
    g_array_unref(set->shortcut_places);
    g_ptr_array_unref(set->gaps);
}

void allocator_set_unref(struct allocator_set *set)
{
    if (set)
        g_atomic_rc_box_release_full(set, allocator_set_clear);
}

bool allocator_set_holds(const struct allocator_set *set, const struct image *image,
                         uint64_t address)
{
    bool is_allocators = false;
    for (unsigned index = 0; index < set->allocators->len; index++)
        is_allocators |= ((struct allocator *)set->allocators->pdata[index])->image == image;
    for (unsigned index = 0; is_allocators && index < set->entries->len; index++) {
        const struct allocator_entry *entry =
            &g_array_index(set->entries, struct allocator_entry, index);
        if (entry->allocator->image == image &&
            entry->allocator->bias + address - entry->address < entry->size)
            return true;
    }
    return false;
}
