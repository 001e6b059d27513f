#include "heap/inlining.h"

#include "arch/hook.h"
#include "code/symbol_table.h"
#include "heap/entry_points.h"

#include <string.h>

static const char *const SLOW_PATHS[] = {"malloc_default", "free_default", "sdallocx_default"};

/** jemalloc's own helpers for its C++ operators, which are hooked. */
static bool serves_operator(const char *name)
{
    return strstr(name, "fallback_impl") || strstr(name, "sdallocx_noflags");
}

static void add_caller(GPtrArray *names, const struct allocator *allocator, const GArray *entries,
                       uint64_t address)
{
    struct symbol caller;
    if (symbol_table_at(image_symbols(allocator->image), address, &caller) &&
        !entry_points_have(entries, allocator->bias + caller.start) &&
        !serves_operator(caller.name) && !strstr(caller.name, "_default") &&
        !g_ptr_array_find(names, caller.name, NULL))
        g_ptr_array_add(names, (void *)(uintptr_t)caller.name);
}

GPtrArray *inlining_find(const struct allocator *allocator, const GArray *entries)
{
    GPtrArray *names = g_ptr_array_new();
    // Its private names begin with `je_`, after the prefix of the public ones if that is another.
    g_autofree char *prefix =
        g_strconcat(strcmp(allocator->prefix, "je_") == 0 ? "" : allocator->prefix, "je_", NULL);
    uint64_t slow[G_N_ELEMENTS(SLOW_PATHS)];
    for (size_t path = 0; path < G_N_ELEMENTS(slow); path++)
        slow[path] = allocator_function(allocator, prefix, SLOW_PATHS[path]);

    uint64_t start = image_code_range(allocator->image).start;
    size_t size = 0;
    const uint8_t *code = slow[0] ? image_at(allocator->image, start, &size) : NULL;
    for (size_t offset = 0; code && offset + HOOK_MAX_PATCH <= size; offset++) {
        uint64_t target =
            arch_possible_call_target(code + offset, allocator->bias + start + offset);
        for (size_t path = 0; target && path < G_N_ELEMENTS(slow); path++) {
            if (target == slow[path])
                add_caller(names, allocator, entries, start + offset);
        }
    }
    return names;
}
