#include "heap/hooks.h"

#include "base/clock.h"
#include "heap/shortcuts.h"
#include "heap/slots.h"
#include "target/freeze.h"
#include "target/maps.h"

#include <errno.h>
#include <sys/ptrace.h>

enum {
    // A handler's frames do not reach further, and an alternate stack may lie in a vast mapping.
    DEEPEST_HANDLER = 1 << 20,
    NESTED_STACKS = 4,
};

struct relocation {
    const struct residence *residence;
    const struct maps *maps;
    GArray *moves; // Of struct hook_move.
    uint64_t lowest, highest;
    uint64_t *words; // DEEPEST_HANDLER bytes.
    struct error *err;
};

static uint64_t moved(const struct relocation *relocation, uint64_t pc)
{
    if (pc < relocation->lowest || pc > relocation->highest)
        return 0;
    for (unsigned index = 0; index < relocation->moves->len; index++) {
        if (g_array_index(relocation->moves, struct hook_move, index).from == pc)
            return g_array_index(relocation->moves, struct hook_move, index).to;
    }
    return 0;
}

/** Moves the pcs that signal handlers on this stack will return to. */
static bool move_saved_pcs(const struct relocation *relocation, const struct hold *hold,
                           uint64_t sp)
{
    uint64_t *words = relocation->words, thread = arch_thread_pointer(hold->tid, &hold->context);
    for (int nesting = 0; sp && nesting < NESTED_STACKS; nesting++) {
        sp &= -sizeof *words;
        const struct mapping *stack = maps_find(relocation->maps, sp);
        uint64_t end = stack ? stack->end : UINT64_MAX;
        size_t size = MIN((thread > sp ? MIN(thread, end) : end) - sp, DEEPEST_HANDLER);
        size = process_read_through(hold->process, hold->tid, sp, words, size);
        for (size_t index = 0, count = size / sizeof *words; index < count; index++) {
            uint64_t to = moved(relocation, words[index]);
            if (to && arch_is_saved_pc(words, count, index) &&
                !residence_write(relocation->residence, sp + index * sizeof *words, &to, sizeof to,
                                 relocation->err))
                return false;
        }
        sp = arch_interrupted_sp(sp, (const uint8_t *)words, size);
    }
    return true;
}

static bool move_thread(const struct relocation *relocation, struct hold *hold)
{
    struct regs regs = arch_context_regs(&hold->context);
    uint64_t to = moved(relocation, regs.value[ARCH_REG_PC]);
    if (to) {
        arch_set_pc(&hold->context, to);
        if (!arch_write_context(hold->tid, &hold->context))
            return fail(relocation->err, errno, NULL, "cannot move thread %d", hold->tid);
    }
    return move_saved_pcs(relocation, hold, regs.value[ARCH_REG_SP]);
}

static bool holds_bytes(const struct residence *residence, const struct agent_undo *undo,
                        const uint8_t *bytes)
{
    uint8_t found[HOOK_MAX_PATCH];
    return undo->size <= sizeof found &&
           residence_read(residence, undo->function, found, undo->size) &&
           memcmp(found, bytes, undo->size) == 0;
}

/** Writes in one request, aligned or not, so that a sampler killed meanwhile writes all or none. */
static bool replace(const struct hold *hold, const struct agent_undo *undo, const uint8_t *bytes,
                    struct error *err)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, hold->tid, undo->function, NULL);
    memcpy(&word, bytes, undo->size);
    return (!errno && ptrace(PTRACE_POKETEXT, hold->tid, undo->function, word) == 0) ||
           fail(err, errno, NULL, "cannot write to the code of process %d",
                process_pid(hold->process));
}

static bool patch_all(struct relocation *relocation, GArray *holds, const GArray *undos)
{
    for (unsigned index = 0; index < holds->len; index++) {
        if (!move_thread(relocation, &g_array_index(holds, struct hold, index)))
            return false;
    }
    for (unsigned index = 0; index < undos->len; index++) {
        const struct agent_undo *undo = &g_array_index(undos, struct agent_undo, index);
        if (holds_bytes(relocation->residence, undo, undo->patch))
            continue;
        if (!holds_bytes(relocation->residence, undo, undo->original))
            return fail(relocation->err, 0, "try again",
                        "the allocator of process %d changed during the attach",
                        process_pid(relocation->residence->process));
        if (!replace(&g_array_index(holds, struct hold, 0), undo, undo->patch, relocation->err))
            return false;
    }
    return true;
}

/** A pointer that has changed since it was read is left alone. */
static bool take_shortcuts(const struct residence *residence, const struct hold *hold,
                           const GArray *shortcuts, struct error *err)
{
    for (unsigned index = 0; index < shortcuts->len; index++) {
        const struct agent_undo *undo = &g_array_index(shortcuts, struct agent_undo, index);
        if (holds_bytes(residence, undo, undo->original) && !replace(hold, undo, undo->patch, err))
            return false;
    }
    return true;
}

bool hooks_check(const struct residence *residence, const struct allocator_set *set,
                 struct error *err)
{
    if (set->obstacle.cause[0])
        return fail(err, 0, set->obstacle.remedy, "%s", set->obstacle.cause);
    for (unsigned index = 0; index < set->entries->len; index++) {
        const struct allocator_entry *entry =
            &g_array_index(set->entries, struct allocator_entry, index);
        struct hook_code code;
        struct agent_undo undo;
        if (!slots_build(residence, entry, entry->address & -(uint64_t)HOOK_SLOT_SIZE, &code, &undo,
                         err))
            return false;
    }
    return true;
}

bool hooks_install(struct residence *residence, const struct allocator_set *set,
                   const struct injector *injector, int64_t *pause, struct error *err)
{
    g_autoptr(GArray) undos = g_array_new(false, false, sizeof(struct agent_undo));
    g_autoptr(GArray) callable = g_array_new(false, false, sizeof(struct agent_undo));
    g_autoptr(GArray) shortcuts = g_array_new(false, false, sizeof(struct agent_undo));
    g_autoptr(GArray) moves = g_array_new(false, false, sizeof(struct hook_move));
    g_autofree uint64_t *words = g_malloc(DEEPEST_HANDLER);
    struct relocation relocation = {residence, NULL, moves, UINT64_MAX, 0, words, err};
    for (unsigned index = 0; index < set->entries->len; index++) {
        struct hook_code code;
        struct agent_undo undo;
        if (!slots_provide(residence, &g_array_index(set->entries, struct allocator_entry, index),
                           injector, &code, &undo, err))
            return false;
        g_array_append_val(undos, undo);
        if (code.slot_is_entry)
            g_array_append_val(callable, undo);
        g_array_append_vals(moves, code.move, code.move_count);
        relocation.lowest = MIN(relocation.lowest, undo.function);
        relocation.highest = MAX(relocation.highest, undo.function + undo.size);
    }
    if (!shortcuts_provide(residence, set->shortcut_places, callable, shortcuts, err))
        return false;

    // Read before the pause. A stack that is not in it is read up to its first gap.
    SCOPED(maps_guard) struct maps *maps = maps_read(residence->process);
    if (!maps)
        return fail(err, ESRCH, NULL, "cannot attach to process %d",
                    process_pid(residence->process));
    relocation.maps = maps;
    struct frozen frozen = {0};
    bool patched =
        freeze(injector, &frozen, err) && patch_all(&relocation, frozen.holds, undos) &&
        take_shortcuts(residence, &g_array_index(frozen.holds, struct hold, 0), shortcuts, err);
    *pause = freeze_end(&frozen);
    return patched;
}

bool hooks_remove(const struct residence *residence, const struct injector *injector,
                  int64_t *pause, struct error *err)
{
    const struct agent_undo *first = residence->registry.undo,
                            *end = first + residence->registry.count;
    while (first < end && !holds_bytes(residence, first, first->patch))
        first++;
    // Even a sleeper must stop: it could wake, and run an instruction that is half written.
    struct frozen frozen = {0};
    bool restored = first == end || freeze(injector, &frozen, err);
    for (const struct agent_undo *undo = first; restored && undo < end; undo++) {
        if (holds_bytes(residence, undo, undo->patch))
            restored =
                replace(&g_array_index(frozen.holds, struct hold, 0), undo, undo->original, err);
    }
    *pause = freeze_end(&frozen);
    return restored;
}
