#include "heap/slots.h"

#include "target/maps.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    ISLAND_SIZE = 1 << 16, // Also its alignment.
    ISLAND_TRIES = 8,
    LARGEST_FUNCTION = 1 << 20,
};
_Static_assert(sizeof(struct agent_hook) <= HOOK_DESCRIPTOR_SIZE, "it ends a slot");

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/** The function's bytes without the hooks that a killed sampler left. */
static uint8_t *read_function(const struct residence *residence,
                              const struct allocator_entry *entry)
{
    size_t size = entry->size + HOOK_CODE_MARGIN;
    g_autofree uint8_t *code = entry->size <= LARGEST_FUNCTION ? g_malloc0(size) : NULL;
    if (!code || (!residence_read(residence, entry->address, code, size) &&
                  !residence_read(residence, entry->address, code, entry->size)))
        return NULL;
    for (size_t index = 0; index < residence->registry.count; index++) {
        const struct agent_undo *undo = &residence->registry.undo[index];
        uint64_t offset = undo->function - entry->address;
        if (undo->size <= HOOK_MAX_PATCH && offset <= size - undo->size &&
            memcmp(code + offset, undo->patch, undo->size) == 0)
            memcpy(code + offset, undo->original, undo->size);
    }
    return g_steal_pointer(&code);
}

static struct hook_request request_for(const struct residence *residence, enum agent_action action)
{
    switch (action) {
    case AGENT_FREE:
        return (struct hook_request){.path = HOOK_PATH_FILTER,
                                     .table = RESIDENCE_DATA(residence, filter),
                                     .table_bits = AGENT_FILTER_BITS,
                                     .filter_shift = AGENT_FILTER_SHIFT};
    case AGENT_ALLOCATE:
    case AGENT_NEW:
        return (struct hook_request){.path = HOOK_PATH_COUNTDOWN,
                                     .table = RESIDENCE_DATA(residence, site),
                                     .table_bits = AGENT_SITE_BITS};
    default:
        return (struct hook_request){.path = HOOK_PATH_SLOW};
    }
}

bool slots_build(const struct residence *residence, const struct allocator_entry *entry,
                 uint64_t slot, struct hook_code *code, struct agent_undo *undo, struct error *err)
{
    g_autofree uint8_t *bytes = read_function(residence, entry);
    struct hook_request request = request_for(residence, entry->hook.action);
    request.function = (struct hook_function){entry->address, entry->size, bytes};
    request.slot = slot;
    request.agent_entry = residence->base + AGENT_CODE_OFFSET;
    struct error reason = {.cause = "its code cannot be read"};
    if (!bytes || !arch_build_hook(&request, code, &reason)) {
        fail(err, 0, "remove any breakpoint or uprobe from it, or preload another allocator",
             "cannot hook %s in %s: %s", entry->name, image_path(entry->allocator->image),
             reason.cause);
        return false;
    }

    struct agent_hook hook = entry->hook;
    hook.original = code->trampoline;
    memcpy(code->slot + HOOK_SLOT_SIZE - HOOK_DESCRIPTOR_SIZE, &hook,
           offsetof(struct agent_hook, alignment_argument) + sizeof hook.alignment_argument);
    *undo = (struct agent_undo){entry->address, slot, code->patch_size};
    memcpy(undo->original, bytes, code->patch_size);
    memcpy(undo->patch, code->patch, code->patch_size);
    return true;
}

/** The free place nearest to `function` that stands in the way of neither `brk` nor the stack. */
static uint64_t find_gap(struct process *process, uint64_t function)
{
    SCOPED(maps_guard) struct maps *maps = maps_read(process);
    uint64_t best = 0, low = ISLAND_SIZE, mask = -(uint64_t)ISLAND_SIZE;
    for (size_t index = 0; maps && index < maps->count; low = maps->mapping[index++].end) {
        const struct mapping *above = &maps->mapping[index];
        uint64_t place =
            low < function ? (above->start & mask) - ISLAND_SIZE : (low + ISLAND_SIZE - 1) & mask;
        bool follows_heap = low > function && (strcmp(above[-1].path, "[heap]") == 0 ||
                                               strcmp(above->path, "[heap]") == 0);
        if (place >= low && place < above->start && above->start - place >= ISLAND_SIZE &&
            !follows_heap && (!best || distance(place, function) < distance(best, function)))
            best = place;
    }
    return best && distance(best, function) < arch_hook_reach() ? best : 0;
}

static uint64_t map_island(const struct injector *injector, uint64_t function, struct error *err)
{
    int errnum = ENOMEM;
    for (int attempt = 0; attempt < ISLAND_TRIES; attempt++) {
        uint64_t place = find_gap(injector->process, function);
        struct injection injection = {0};
        injection_add(
            &injection,
            (struct call_step){
                .number = SYS_mmap,
                .argument = {place, ISLAND_SIZE, PROT_READ | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX},
            });
        if (!place)
            break;
        if (!inject(injector, &injection, err))
            return 0;
        int64_t result = injection.plan.step[0].result;
        if ((uint64_t)result == place)
            return place;
        errnum = result < 0 ? (int)-result : EEXIST;
    }
    fail(err, errnum, NULL, "cannot map memory near the allocator of process %d",
         process_pid(injector->process));
    return 0;
}

/** Returns the slot after the last one taken on an island within reach, or 0. */
static uint64_t next_free_slot(const struct agent_registry *registry, uint64_t function)
{
    for (size_t index = registry->count; index-- > 0;) {
        uint64_t next = registry->undo[index].slot + HOOK_SLOT_SIZE;
        bool is_free = next % ISLAND_SIZE != 0 && distance(next, function) < arch_hook_reach();
        for (size_t other = 0; is_free && other < registry->count; other++)
            is_free = registry->undo[other].slot != next;
        if (is_free)
            return next;
    }
    return 0;
}

bool slots_provide(struct residence *residence, const struct allocator_entry *entry,
                   const struct injector *injector, struct hook_code *code, struct agent_undo *undo,
                   struct error *err)
{
    for (size_t index = 0; index < residence->registry.count; index++) {
        const struct agent_undo *old = &residence->registry.undo[index];
        uint8_t found[HOOK_SLOT_SIZE];
        if (old->function == entry->address &&
            slots_build(residence, entry, old->slot, code, undo, NULL) &&
            memcmp(old, undo, sizeof *undo) == 0 &&
            residence_read(residence, old->slot, found, sizeof found) &&
            memcmp(found, code->slot, sizeof found) == 0)
            return true;
    }
    uint64_t slot = next_free_slot(&residence->registry, entry->address);
    if (!slot)
        slot = map_island(injector, entry->address, err);
    return slot && slots_build(residence, entry, slot, code, undo, err) &&
           residence_write(residence, slot, code->slot, sizeof code->slot, err) &&
           residence_register(residence, undo, err);
}
