#include "recording/collector.h"

#include "heap/own_code.h"

#include <string.h>

enum {
    CACHED_LOCATIONS_LOG2 = 12
};

struct cached_location {
    const struct image *image;
    uint64_t address;
    uint32_t location;
};

struct known_process {
    struct process *process;
    struct address_space *space;
    uint64_t synced_in_batch;
};

struct collector {
    struct profile *profile;
    struct image_store *images;
    struct unwinder *unwinder;
    GHashTable *processes; // Of struct known_process, by process.
    uint64_t batch;
    bool saw_change;

    GHashTable *mappings; // Ids by image. It holds references, so that no address is reused.
    struct cached_location cache[1 << CACHED_LOCATIONS_LOG2];
    GArray *locations; // Of the stack being added.
};

static void known_process_free(void *data)
{
    struct known_process *known = data;
    address_space_destroy(known->space);
    process_unref(known->process);
    g_free(known);
}

struct collector *collector_create(struct profile *profile)
{
    struct collector *collector = g_new0(struct collector, 1);
    collector->profile = profile;
    collector->images = image_store_create();
    collector->unwinder = unwinder_create();
    collector->processes = g_hash_table_new_full(NULL, NULL, NULL, known_process_free);
    collector->mappings = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, NULL);
    collector->locations = g_array_new(false, false, sizeof(uint32_t));
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    g_array_unref(collector->locations);
    g_hash_table_unref(collector->mappings);
    unwinder_destroy(collector->unwinder);
    g_hash_table_unref(collector->processes);
    image_store_destroy(collector->images);
    profile_destroy(collector->profile);
    g_free(collector);
}

struct profile *collector_profile(struct collector *collector)
{
    return collector->profile;
}

struct profile *collector_renew(struct collector *collector)
{
    struct profile *old = collector->profile;
    collector->profile = profile_create_like(old);
    g_hash_table_remove_all(collector->mappings);
    memset(collector->cache, 0, sizeof collector->cache);
    return old;
}

void collector_begin_batch(struct collector *collector)
{
    collector->batch++;
    collector->saw_change = false;
}

bool collector_saw_change(const struct collector *collector)
{
    return collector->saw_change;
}

struct address_space *collector_space(struct collector *collector, struct process *process)
{
    struct known_process *known = g_hash_table_lookup(collector->processes, process);
    if (!known) {
        known = g_new(struct known_process, 1);
        known->process = process_ref(process);
        known->space = address_space_create(collector->images, process);
        g_hash_table_insert(collector->processes, process, known);
        collector->saw_change = true;
    } else if (known->synced_in_batch != collector->batch) {
        collector->saw_change |= address_space_sync(known->space);
    }
    known->synced_in_batch = collector->batch;
    return known->space;
}

struct unwound collector_unwind(struct collector *collector, struct process *process,
                                const struct stack_copy *copy)
{
    if (!regs_has(&copy->regs, ARCH_REG_PC))
        return (struct unwound){.end = UNWIND_LOST};
    return unwinder_unwind(collector->unwinder, collector_space(collector, process), copy);
}

static uint32_t image_mapping(struct collector *collector, struct image *image)
{
    void *known;
    if (g_hash_table_lookup_extended(collector->mappings, image, NULL, &known))
        return GPOINTER_TO_UINT(known);
    struct image_code_range code = image_code_range(image);
    uint32_t mapping = profile_add_mapping(
        collector->profile,
        &(struct profile_mapping){image_path(image), image_build_id(image), code.start, code.end,
                                  code.file_offset, .image = image});
    g_hash_table_insert(collector->mappings, image_ref(image), GUINT_TO_POINTER(mapping));
    return mapping;
}

static uint32_t image_location(struct collector *collector, const struct frame *frame)
{
    uint64_t hash = (frame->address ^ (uintptr_t)frame->image) * UINT64_C(0x9e3779b97f4a7c15);
    struct cached_location *cached = &collector->cache[hash >> (64 - CACHED_LOCATIONS_LOG2)];
    if (cached->image != frame->image || cached->address != frame->address) {
        struct profile_location location = {LOCATION_NATIVE, image_mapping(collector, frame->image),
                                            frame->address};
        *cached = (struct cached_location){frame->image, frame->address,
                                           profile_add_location(collector->profile, &location)};
    }
    return cached->location;
}

static uint32_t jit_location(struct collector *collector, struct address_space *space,
                             const struct frame *frame)
{
    struct profile *profile = collector->profile;
    if (!frame->jit_name &&
        own_code_holds(process_pid(address_space_process(space)), frame->address))
        return profile_add_mark(profile, FRAME_HEAP_HOOKS);
    struct profile_mapping mapping = {
        .path = FRAME_JIT, .end = INT64_MAX, .jit = address_space_jit(space)};
    struct profile_line line = {0};
    if (frame->jit_name)
        line.function = profile_add_function(
            profile, &(struct profile_function){frame->jit_name, frame->jit_name});
    return profile_add_location(
        profile, &(struct profile_location){LOCATION_JIT, profile_add_mapping(profile, &mapping),
                                            frame->address, frame->jit_name != NULL, &line});
}

struct collected collector_add(struct collector *collector, struct process *process,
                               const struct unwound *unwound)
{
    struct profile *profile = collector->profile;
    struct address_space *space = collector_space(collector, process);
    // Readers of pprof take mapping 0 to be the main program.
    if (profile->mappings->len == 0 && address_space_program(space))
        image_mapping(collector, address_space_program(space));

    g_array_set_size(collector->locations, (unsigned)unwound->count + 1);
    uint32_t *locations = &g_array_index(collector->locations, uint32_t, 0), depth = 0;
    for (const struct frame *frame = unwound->frame; depth < unwound->count; frame++) {
        locations[depth++] = frame->kind == CODE_IMAGE ? image_location(collector, frame)
                             : frame->kind == CODE_JIT ? jit_location(collector, space, frame)
                                                       : profile_add_mark(profile, FRAME_UNKNOWN);
    }
    if (unwound->end != UNWIND_ROOT)
        locations[depth++] = profile_add_mark(profile, FRAME_TRUNCATED);
    return (struct collected){profile_add_stack(profile, locations, depth), unwound->end,
                              unwound->stack_top};
}

uint32_t collector_labels(struct collector *collector, pid_t pid, const char *process,
                          const char *thread, const char *state)
{
    char number[16];
    g_snprintf(number, sizeof number, "%d", pid);
    struct profile_label labels[4] = {{LABEL_PID, number}, {LABEL_PROCESS, process}};
    uint32_t count = 2;
    if (thread)
        labels[count++] = (struct profile_label){LABEL_THREAD, thread};
    if (state)
        labels[count++] = (struct profile_label){LABEL_STATE, state};
    return profile_add_labels(collector->profile, labels, count);
}

void collector_forget(struct collector *collector, struct process *process)
{
    g_hash_table_remove(collector->processes, process);
}
