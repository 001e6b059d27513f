#include "heap/entry_points.h"

#include "arch/hook.h"
#include "base/warning.h"
#include "code/symbol_table.h"

#include <string.h>

#define NONE AGENT_NO_ARGUMENT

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

static bool is_listed(const GArray *entries, uint64_t address)
{
    for (unsigned index = 0; index < entries->len; index++) {
        if (g_array_index(entries, struct allocator_entry, index).address == address)
            return true;
    }
    return false;
}

/** Whether an operator only jumps to a function that is hooked, or that calls one. */
static bool only_forwards(const struct allocator *allocator, const struct symbol *symbol)
{
    size_t available = 0;
    const uint8_t *code = image_at(allocator->image, symbol->start, &available);
    uint8_t first[HOOK_CODE_MARGIN] = {0};
    if (code)
        memcpy(first, code, MIN(available, sizeof first));
    return arch_thunk_target(&(struct hook_function){symbol->start, 0, first});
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

static bool add_families(GArray *entries, const struct allocator *allocator, const char *prefix,
                         const struct family *families, struct error *err)
{
    for (const struct family *family = families; family->names; family++) {
        g_auto(GStrv) names = g_strsplit(family->names, " ", -1);
        for (char **name = names; *name; name++) {
            g_autofree char *full = g_strconcat(prefix, *name, NULL);
            struct symbol symbol;
            if (!symbol_table_named(image_symbols(allocator->image), full, &symbol) ||
                is_listed(entries, allocator->bias + symbol.start) ||
                (families == JEMALLOC_OPERATORS && only_forwards(allocator, &symbol)))
                continue;
            struct allocator_entry entry = {symbol.name, allocator, allocator->bias + symbol.start,
                                            symbol.size, describe(allocator, family)};
            if (symbol.is_ifunc || (family->action == AGENT_NEW && !entry.hook.substitute))
                return fail(err, 0, "preload another allocator, such as jemalloc",
                            "cannot hook %s in %s: its implementation cannot be found", full,
                            image_path(allocator->image));
            g_array_append_val(entries, entry);
        }
    }
    return true;
}

bool entry_points_add(GArray *entries, const struct allocator *allocator, struct error *err)
{
    if (!add_families(entries, allocator, allocator->prefix, C_FAMILIES, err))
        return false;
    if (allocator->kind == ALLOCATOR_TCMALLOC) {
        // It checks that `delete` gets a block from `new`, and ours would come from `malloc`.
        if (allocator_function(allocator, "", "_ZN25DebugMallocImplementation15VerifyAllMemoryEv"))
            return fail(err, 0, "use tcmalloc's ordinary library",
                        "cannot hook tcmalloc's debugging allocator, %s",
                        image_path(allocator->image));
        return add_families(entries, allocator, "", TCMALLOC_OPERATORS, err);
    }
    // A program or a library may have operators of its own beside the jemalloc that it links in.
    if (allocator->kind == ALLOCATOR_JEMALLOC &&
        (allocator_function(allocator, "", "_ZL9handleOOMmb") ||
         strstr(image_path(allocator->image), "/libjemalloc")))
        return add_families(entries, allocator, "", JEMALLOC_OPERATORS, err);
    if (allocator->kind == ALLOCATOR_OTHER && allocator_function(allocator, "", "_Znwm"))
        warning_add("%s has an unknown allocator: what its `new` does not get from `malloc` is "
                    "missing from the profile",
                    image_path(allocator->image));
    return true;
}
