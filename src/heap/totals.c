#include "heap/totals.h"

#include "base/clock.h"
#include "heap/bystander.h"
#include "target/procfs.h"

#include <string.h>

#define STUCK_REST (2 * MILLISECOND)

// The data of an injection begins with these words, and names follow them.
enum {
    WORDS = 12,
    SIZE_WORD = WORDS - 1
};
#define WORD(index) INJECT_DATA((index) * sizeof(uint64_t))

// The fields of `struct mallinfo2`, and of `struct mallinfo`, which has them as `int`.
enum {
    MALLINFO_ARENA = 0,
    MALLINFO_MAPPED = 4,
    MALLINFO_USED = 7,
    MALLINFO_FREE = 8
};

struct query {
    struct injection injection;
    size_t used; // Of the data.
    bool narrow; // Only `mallinfo` is there.
};

static uint64_t add_name(struct query *query, const char *name)
{
    uint64_t address = INJECT_DATA(query->used);
    query->used += g_strlcpy((char *)query->injection.data + query->used, name,
                             INJECT_DATA_SIZE - query->used) +
                   1;
    return address;
}

static void ask_glibc(struct query *query, const struct allocator *allocator)
{
    uint64_t function = allocator_function(allocator, "", "mallinfo2");
    query->narrow = !function;
    function = function ?: allocator_function(allocator, "", "mallinfo");
    if (function)
        injection_add(&query->injection, (struct call_step){function, .result_area = WORD(0)});
}

static void ask_jemalloc(struct query *query, const struct allocator *allocator)
{
    static const char *const names[] = {"stats.allocated", "stats.resident", "stats.metadata"};
    uint64_t mallctl = allocator_function(allocator, allocator->prefix, "mallctl"), size = 8;
    if (!mallctl)
        return;
    memcpy(query->injection.data + SIZE_WORD * sizeof size, &size, sizeof size);
    // Writing any epoch renews the figures.
    injection_add(&query->injection,
                  (struct call_step){mallctl, .argument = {add_name(query, "epoch"), 0, 0,
                                                           WORD(SIZE_WORD), size}});
    for (size_t index = 0; index < G_N_ELEMENTS(names); index++)
        injection_add(&query->injection,
                      (struct call_step){mallctl, .argument = {add_name(query, names[index]),
                                                               WORD(index), WORD(SIZE_WORD)}});
}

static void ask_tcmalloc(struct query *query, const struct allocator *allocator)
{
    static const char *const names[] = {"generic.current_allocated_bytes", "generic.heap_size",
                                        "tcmalloc.pageheap_unmapped_bytes"};
    uint64_t get = allocator_function(allocator, "", "MallocExtension_GetNumericProperty");
    for (size_t index = 0; get && index < G_N_ELEMENTS(names); index++)
        injection_add(
            &query->injection,
            (struct call_step){get, .argument = {add_name(query, names[index]), WORD(index)}});
}

/** With no steps if the allocator keeps no totals. */
static struct query query_for(const struct allocator *allocator)
{
    struct query query = {.used = WORDS * sizeof(uint64_t)};
    if (allocator->kind == ALLOCATOR_GLIBC)
        ask_glibc(&query, allocator);
    else if (allocator->kind == ALLOCATOR_JEMALLOC)
        ask_jemalloc(&query, allocator);
    else if (allocator->kind == ALLOCATOR_TCMALLOC)
        ask_tcmalloc(&query, allocator);
    return query;
}

static bool interpret(const struct query *query, const struct allocator *allocator, int64_t mapped,
                      int64_t *in_use, int64_t *free)
{
    const uint64_t largest = UINT64_C(1) << 52;
    int64_t word[WORDS];
    for (size_t index = 0; index < WORDS; index++) {
        uint64_t wide = 0;
        size_t size = query->narrow ? sizeof(uint32_t) : sizeof wide;
        memcpy(&wide, query->injection.data + index * size, size);
        word[index] = (int64_t)MIN(wide, largest);
    }
    if (allocator->kind == ALLOCATOR_GLIBC) {
        *in_use = word[MALLINFO_USED] + word[MALLINFO_MAPPED];
        *free = word[MALLINFO_FREE];
        return !query->narrow || mapped <= UINT32_MAX; // Else its figures may have wrapped.
    }
    *in_use = word[0];
    *free = MAX(word[1] - word[2] - word[0], 0);
    const struct call_plan *plan = &query->injection.plan;
    int last_result = (int)plan->step[plan->count - 1].result;
    return (last_result == 0) == (allocator->kind == ALLOCATOR_JEMALLOC);
}

static void add_allocator_name(struct heap_totals *totals, const struct allocator *allocator)
{
    if (strstr(totals->allocator, allocator_name(allocator)))
        return;
    if (totals->allocator[0])
        g_strlcat(totals->allocator, "+", sizeof totals->allocator);
    g_strlcat(totals->allocator, allocator_name(allocator), sizeof totals->allocator);
}

struct heap_totals totals_unavailable(const struct allocator_set *set)
{
    struct heap_totals totals = {.in_use = TOTAL_UNAVAILABLE, .free = TOTAL_UNAVAILABLE};
    for (unsigned index = 0; index < set->allocators->len; index++) {
        // libc's allocator is there even when another has taken its place.
        const struct allocator *allocator = set->allocators->pdata[index];
        if (set->allocators->len == 1 || allocator->kind > ALLOCATOR_MUSL)
            add_allocator_name(&totals, allocator);
    }
    if (!totals.allocator[0])
        add_allocator_name(&totals, set->allocators->pdata[0]);
    return totals;
}

bool totals_are_kept(const struct allocator_set *set)
{
    for (unsigned index = 0; index < set->allocators->len; index++) {
        if (query_for(set->allocators->pdata[index]).injection.plan.count)
            return true;
    }
    return false;
}

static uint64_t find_errno_location(const struct allocator_set *set)
{
    uint64_t function = 0;
    for (unsigned index = 0; !function && index < set->allocators->len; index++)
        function = allocator_function(set->allocators->pdata[index], "", "__errno_location");
    return function;
}

/** Threads come and go at a busy lock. One that is there on every look may be deadlocked. */
static bool await_no_sleeper(struct bystander *bystander, const struct injector *injector,
                             struct error *err)
{
    pid_t stuck, first = bystander_find_stuck(bystander);
    int64_t deadline = clock_now() + injector->patience / 4;
    for (stuck = first; stuck && stuck == first; stuck = bystander_find_stuck(bystander)) {
        if (clock_now() >= deadline)
            return fail(err, 0, "`sampler dump` shows what it waits for",
                        "thread %d of process %d sleeps inside the allocator, which may be "
                        "deadlocked",
                        stuck, process_pid(injector->process));
        g_usleep(STUCK_REST / MICROSECOND);
    }
    return true;
}

bool totals_read(const struct allocator_set *set, struct address_space *space,
                 const struct injector *injector, struct heap_totals *totals, struct error *err)
{
    SCOPED(bystander_guard) struct bystander *bystander = bystander_create(set, space);
    struct injector careful = *injector;
    careful.suits = bystander_suits;
    careful.context = bystander;
    *totals = totals_unavailable(set);
    if (!totals_are_kept(set))
        return true;
    if (!await_no_sleeper(bystander, injector, err))
        return false;

    g_autofree char *status = process_read_file(injector->process, "status", NULL);
    int64_t mapped = status ? 1024 * procfs_number(status, "VmData", 10, 0) : 0;
    struct heap_totals sum = {0};
    bool all_told = true;
    for (unsigned index = 0; index < set->allocators->len; index++) {
        const struct allocator *allocator = set->allocators->pdata[index];
        struct query query = query_for(allocator);
        query.injection.plan.errno_location = find_errno_location(set);
        bool is_asked = query.injection.plan.count > 0;
        if (is_asked && !inject(&careful, &query.injection, err))
            return false;
        sum.duration += query.injection.duration;
        int64_t in_use = 0, free = 0;
        all_told &= !is_asked || interpret(&query, allocator, mapped, &in_use, &free);
        if (in_use > 0)
            add_allocator_name(&sum, allocator);
        sum.in_use += in_use;
        sum.free += free;
    }
    // Beside an allocator that we cannot ask, an empty one says nothing.
    if (all_told && sum.allocator[0])
        *totals = sum;
    else if (all_told && set->allocators->len == 1)
        totals->in_use = totals->free = 0;
    return true;
}

struct resident_memory totals_resident(struct process *process)
{
    g_autofree char *status = process_read_file(process, "status", NULL);
    if (!status)
        return (struct resident_memory){0};
    return (struct resident_memory){1024 * procfs_number(status, "VmRSS", 10, 0),
                                    1024 * procfs_number(status, "RssAnon", 10, 0)};
}
