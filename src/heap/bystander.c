#include "heap/bystander.h"

#include "base/clock.h"
#include "code/symbol_table.h"
#include "target/freeze.h"
#include "target/transfer.h"
#include "unwind/unwinder.h"

#include <string.h>
#include <sys/syscall.h>

enum {
    WHOLE_STACK = 1 << 20,
    TOP_OF_STACK = 8 << 10,
    // A stripped libc's nameless helpers lie this close to the entry points that they serve.
    HELPER_DISTANCE = 24 << 10,
};

// Parts of the names of the functions that take an allocator's locks, in its own module.
static const char *const LOCKING_NAMES[] = {
    "mall", "calloc", "realloc", "memalign",     "_int_",        "arena",   "tcache",
    "fork", "je_",    "_heap",   "munmap_chunk", "mremap_chunk", "systrim", NULL};

struct bystander {
    const struct allocator_set *set;
    struct address_space *space;
    struct unwinder *unwinder;
    uint8_t *stack;
};

struct bystander *bystander_create(const struct allocator_set *set, struct address_space *space)
{
    struct bystander *bystander = g_new(struct bystander, 1);
    *bystander = (struct bystander){set, space, unwinder_create(), g_malloc(WHOLE_STACK)};
    return bystander;
}

void bystander_destroy(struct bystander *bystander)
{
    unwinder_destroy(bystander->unwinder);
    g_free(bystander->stack);
    g_free(bystander);
}

static struct unwound unwind(struct bystander *bystander, pid_t tid, const struct regs *regs,
                             size_t limit)
{
    struct process *process = address_space_process(bystander->space);
    uint64_t from = regs->value[ARCH_REG_SP] - ARCH_RED_ZONE;
    size_t size = process_read_through(process, tid, from, bystander->stack, limit);
    struct stack_copy copy = {clock_now(), *regs, {{from, size, bystander->stack}}};
    return unwinder_unwind(bystander->unwinder, bystander->space, &copy);
}

static bool is_near_entry(const struct allocator_set *set, const struct frame *frame)
{
    for (unsigned index = 0; index < set->entries->len; index++) {
        const struct allocator_entry *entry =
            &g_array_index(set->entries, struct allocator_entry, index);
        uint64_t ahead = entry->address - (entry->allocator->bias + frame->address);
        if (entry->allocator->image == frame->image && ahead < HELPER_DISTANCE)
            return true;
    }
    return false;
}

/** Some libraries are nothing but an allocator. */
static bool is_dedicated(const struct allocator *allocator)
{
    return !allocator->is_program && allocator->kind != ALLOCATOR_GLIBC &&
           allocator->kind != ALLOCATOR_MUSL &&
           strstr(strrchr(image_path(allocator->image), '/') ?: "", "alloc");
}

static bool may_hold_lock(const struct allocator_set *set, const struct frame *frame)
{
    if (frame->kind != CODE_IMAGE)
        return false;
    if (allocator_is_loader(frame->image) || allocator_set_holds(set, frame->image, frame->address))
        return true;
    for (unsigned index = 0; index < set->allocators->len; index++) {
        const struct allocator *allocator = set->allocators->pdata[index];
        struct symbol symbol;
        if (allocator->image != frame->image)
            continue;
        if (is_dedicated(allocator))
            return true;
        if (!symbol_table_at(image_symbols(frame->image), frame->address, &symbol))
            return is_near_entry(set, frame);
        for (const char *const *part = LOCKING_NAMES; *part; part++) {
            if (strstr(symbol.name, *part))
                return true;
        }
    }
    return false;
}

bool bystander_suits(const struct hold *hold, void *context)
{
    struct bystander *bystander = context;
    struct regs regs = arch_context_regs(&hold->context);
    transfer_see_through_stub(hold->process, hold->tid, &regs);
    struct unwound stack = unwind(bystander, hold->tid, &regs, WHOLE_STACK);
    for (size_t index = 0; index < stack.count; index++) {
        if (may_hold_lock(bystander->set, &stack.frame[index]))
            return false;
    }
    return stack.end == UNWIND_ROOT;
}

pid_t bystander_find_stuck(struct bystander *bystander)
{
    g_autoptr(GArray) threads = freeze_survey(address_space_process(bystander->space));
    for (unsigned index = 0; index < threads->len; index++) {
        const struct thread_glance *thread = &g_array_index(threads, struct thread_glance, index);
        if (thread->position != THREAD_BLOCKED || thread->block.call.number != SYS_futex)
            continue;
        struct unwound stack = unwind(bystander, thread->tid, &thread->block.regs, TOP_OF_STACK);
        for (const struct frame *frame = stack.frame; frame < stack.frame + stack.count; frame++) {
            if (allocator_set_holds(bystander->set, frame->image, frame->address))
                return thread->tid;
        }
    }
    return 0;
}
