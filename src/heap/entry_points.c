#include "heap/entry_points.h"

#include "arch/hook.h"
#include "code/symbol_table.h"
#include "heap/inlining.h"

#include <string.h>

#define NONE AGENT_NO_ARGUMENT

enum {
    MOST_UNSEEN_CALLERS = 4
};

struct family {
    const char *names; // Apart by spaces.
    enum agent_action action;
    uint8_t size, count, alignment; // Which argument each is.
};

// `reallocarray` and `strdup` are absent, since every libc builds them on these.
static const struct family C_FAMILIES[] = {
    {"free cfree free_sized free_aligned_sized dallocx sdallocx free_with_usize", AGENT_FREE},
    {"malloc mallocx malloc_with_usize", AGENT_ALLOCATE, 0, NONE, NONE},
    {"calloc calloc_with_usize", AGENT_ALLOCATE_OUTER, 1, 0, NONE},
    {"memalign aligned_alloc", AGENT_ALLOCATE_OUTER, 1, NONE, NONE},
    {"valloc pvalloc malloc_skip_new_handler", AGENT_ALLOCATE_OUTER, 0, NONE, NONE},
    {"posix_memalign", AGENT_POSIX_MEMALIGN, 2, NONE, NONE},
    {"realloc rallocx realloc_with_usize", AGENT_REALLOCATE, 1, NONE, NONE},
    {0},
};

// The operators of libstdc++ and libc++ call the functions above. jemalloc's take shortcuts.
static const struct family JEMALLOC_OPERATORS[] = {
    {"_ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t "
     "_ZdlPvSt11align_val_t _ZdaPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdaPvmSt11align_val_t "
     "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPvSt11align_val_tRKSt9nothrow_t",
     AGENT_FREE},
    {"_Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t", AGENT_NEW, 0, NONE, NONE},
    {"_ZnwmSt11align_val_t _ZnamSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t "
     "_ZnamSt11align_val_tRKSt9nothrow_t",
     AGENT_NEW, 0, NONE, 1},
    {0},
};

// tcmalloc's operators are aliases of these, which a program's own operators never are.
static const struct family TCMALLOC_OPERATORS[] = {
    {"tc_delete tc_deletearray tc_delete_sized tc_deletearray_sized tc_delete_nothrow "
     "tc_deletearray_nothrow tc_delete_aligned tc_deletearray_aligned tc_delete_sized_aligned "
     "tc_deletearray_sized_aligned tc_delete_aligned_nothrow tc_deletearray_aligned_nothrow",
     AGENT_FREE},
    {"tc_new tc_newarray tc_new_nothrow tc_newarray_nothrow", AGENT_NEW, 0, NONE, NONE},
    {"tc_new_aligned tc_newarray_aligned tc_new_aligned_nothrow tc_newarray_aligned_nothrow",
     AGENT_NEW, 0, NONE, 1},
    {0},
};

// Redis and Valkey are built with link-time optimisation, which puts jemalloc inside these.
static const struct family REDIS_FAMILIES[] = {
    {"zfree zfree.part.0 zfree_usable zfree_with_size valkey_free valkey_free.part.0", AGENT_FREE},
    {"zmalloc zmalloc_usable ztrymalloc ztrymalloc_usable zcalloc zcalloc_usable ztrycalloc "
     "ztrycalloc_usable valkey_malloc valkey_calloc",
     AGENT_ALLOCATE, 0, NONE, NONE},
    {"zcalloc_num", AGENT_ALLOCATE_OUTER, 1, 0, NONE},
    {"zrealloc zrealloc_usable ztryrealloc ztryrealloc_usable valkey_realloc", AGENT_REALLOCATE, 1,
     NONE, NONE},
    {0},
};

bool entry_points_have(const GArray *entries, uint64_t address)
{
    for (unsigned index = 0; index < entries->len; index++) {
        if (g_array_index(entries, struct allocator_entry, index).address == address)
            return true;
    }
    return false;
}

/** Whether an operator only jumps to a function that is hooked, or that calls one. */
static bool only_forwards(const GArray *entries, const struct allocator *allocator,
                          const struct symbol *symbol)
{
    size_t available = 0;
    const uint8_t *code = image_at(allocator->image, symbol->start, &available);
    uint8_t first[HOOK_CODE_MARGIN] = {0};
    if (code)
        memcpy(first, code, MIN(available, sizeof first));
    uint64_t target = arch_thunk_target(&(struct hook_function){symbol->start, 0, first});
    struct symbol other;
    return target && symbol_table_at(image_symbols(allocator->image), target, &other) &&
           (g_str_has_suffix(other.name, "@plt") || g_str_has_prefix(other.name, "_Z") ||
            entry_points_have(entries, allocator->bias + target));
}

static struct agent_hook describe(const struct allocator *allocator, const struct family *family)
{
    struct agent_hook hook = {.action = (uint8_t)family->action,
                              .size_argument = family->size,
                              .count_argument = family->count,
                              .alignment_argument = family->alignment};
    if (family->action == AGENT_ALLOCATE && allocator->kind == ALLOCATOR_OTHER)
        hook.action = AGENT_ALLOCATE_OUTER;
    if (family->action == AGENT_NEW) {
        const char *aligned = allocator->kind == ALLOCATOR_TCMALLOC ? "memalign" : "aligned_alloc";
        hook.substitute = allocator_function(allocator, allocator->prefix,
                                             family->alignment == NONE ? "malloc" : aligned);
    }
    return hook;
}

static bool add_families(struct allocator_set *set, const struct allocator *allocator,
                         const char *prefix, const struct family *families)
{
    for (const struct family *family = families; family->names; family++) {
        g_auto(GStrv) names = g_strsplit(family->names, " ", -1);
        for (char **name = names; *name; name++) {
            g_autofree char *full = g_strconcat(prefix, *name, NULL);
            struct symbol symbol;
            if (!symbol_table_named(image_symbols(allocator->image), full, &symbol) ||
                entry_points_have(set->entries, allocator->bias + symbol.start) ||
                (families == JEMALLOC_OPERATORS && only_forwards(set->entries, allocator, &symbol)))
                continue;
            struct allocator_entry entry = {symbol.name, allocator, allocator->bias + symbol.start,
                                            symbol.size, describe(allocator, family)};
            if (symbol.is_ifunc || (family->action == AGENT_NEW && !entry.hook.substitute))
                return fail(&set->obstacle, 0, "preload another allocator, such as jemalloc",
                            "cannot hook %s in %s: its implementation cannot be found", full,
                            image_path(allocator->image));
            g_array_append_val(set->entries, entry);
        }
    }
    return true;
}

static bool add_inlined(struct allocator_set *set, const struct allocator *allocator)
{
    g_autoptr(GPtrArray) callers = inlining_find(allocator, set->entries);
    if (callers->len > 0 && allocator_function(allocator, "", "zmalloc_used_memory")) {
        if (!add_families(set, allocator, "", REDIS_FAMILIES))
            return false;
        g_ptr_array_unref(callers);
        callers = inlining_find(allocator, set->entries);
    }
    const char *path = image_path(allocator->image);
    if (callers->len > MOST_UNSEEN_CALLERS)
        return fail(&set->obstacle, 0,
                    "build jemalloc without -flto, or link it as a shared library",
                    "cannot hook jemalloc in %s: it is inlined into %s and %u more functions", path,
                    (const char *)callers->pdata[0], callers->len - 1);
    for (unsigned index = 0; index < callers->len; index++)
        g_ptr_array_add(
            set->gaps,
            g_strdup_printf(
                "jemalloc is inlined into %s in %s: what that function itself allocates is "
                "missing, and what it frees stays in use",
                (const char *)callers->pdata[index], path));
    return true;
}

static bool add_jemalloc(struct allocator_set *set, const struct allocator *allocator)
{
    bool is_library = strstr(image_path(allocator->image), "/libjemalloc");
    // A program may have operators of its own beside the jemalloc that it links in.
    bool has_operators = is_library || allocator_function(allocator, "", "_ZL9handleOOMmb");
    return (!has_operators || add_families(set, allocator, "", JEMALLOC_OPERATORS)) &&
           (is_library || add_inlined(set, allocator));
}

static bool add_tcmalloc(struct allocator_set *set, const struct allocator *allocator)
{
    // It checks that `delete` gets a block from `new`, and ours would come from `malloc`.
    if (allocator_function(allocator, "", "_ZN25DebugMallocImplementation15VerifyAllMemoryEv"))
        return fail(&set->obstacle, 0, "use tcmalloc's ordinary library",
                    "cannot hook tcmalloc's debugging allocator, %s", image_path(allocator->image));
    return add_families(set, allocator, "", TCMALLOC_OPERATORS);
}

bool entry_points_add(struct allocator_set *set, const struct allocator *allocator)
{
    if (!add_families(set, allocator, allocator->prefix, C_FAMILIES))
        return false;
    if (allocator->kind == ALLOCATOR_TCMALLOC)
        return add_tcmalloc(set, allocator);
    if (allocator->kind == ALLOCATOR_JEMALLOC)
        return add_jemalloc(set, allocator);
    if (allocator->kind == ALLOCATOR_OTHER && allocator_function(allocator, "", "_Znwm"))
        g_ptr_array_add(
            set->gaps,
            g_strdup_printf(
                "%s has an unknown allocator: what its `new` does not get from `malloc` is "
                "missing from the profile",
                image_path(allocator->image)));
    return true;
}
