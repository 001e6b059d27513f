/*
 * Sorted runs, each at least twice as long as the next, so that adding a few ranges does not touch
 * a million. Within a run, `wider` leads to the nearest earlier range that ends later.
 */
#include "code/range_index.h"

#include <glib.h>
#include <stdlib.h>

#define NO_RANGE UINT32_MAX

enum {
    MAX_COVER_STEPS = 8, // Keeps a pile of ranges at one address from costing its square.
};

struct run {
    struct code_range *range; // By start; among equals, newest first.
    uint32_t count;
};

struct range_index {
    struct run *run; // Oldest first.
    unsigned run_count;
};

static uint64_t end_of(const struct code_range *range)
{
    return range->start + range->size;
}

/** From `index` back, the first range that reaches `end`, or NO_RANGE. */
static uint32_t reaching(const struct run *run, uint32_t index, uint64_t end)
{
    while (index != NO_RANGE && end_of(&run->range[index]) < end)
        index = run->range[index].wider;
    return index;
}

static bool is_replaced(const struct run *kept, const struct code_range *range, int64_t horizon)
{
    uint32_t index = kept->count;
    for (unsigned step = 0; step < MAX_COVER_STEPS; step++) {
        index = reaching(kept, index - 1, end_of(range));
        if (index == NO_RANGE)
            break;
        if (kept->range[index].record > range->record && kept->range[index].since < horizon)
            return true;
    }
    return false;
}

/** Drops what a single newer range has replaced, and links the rest. */
static void settle(struct run *run, int64_t horizon)
{
    struct run kept = {run->range};
    for (uint32_t index = 0; index < run->count; index++) {
        struct code_range range = run->range[index];
        if (is_replaced(&kept, &range, horizon))
            continue;
        range.wider = reaching(&kept, kept.count - 1, end_of(&range) + 1);
        kept.range[kept.count++] = range;
    }
    run->count = kept.count;
}

/** Merges from the back, in place: two copies of the largest run would double our memory. */
static void merge_into(struct run *older, struct run *newer)
{
    uint32_t left = older->count, right = newer->count;
    older->count += right;
    older->range = g_renew(struct code_range, older->range, older->count);
    for (uint32_t out = older->count; right > 0;) {
        bool from_older = left > 0 && older->range[left - 1].start >= newer->range[right - 1].start;
        older->range[--out] = from_older ? older->range[--left] : newer->range[--right];
    }
    g_free(newer->range);
}

/** Returns a sorted copy. By radix, over the bits that differ: qsort took most of a large load. */
static struct run sorted_run(struct code_range *ranges, uint32_t count)
{
    enum {
        DIGIT_BITS = 9,
        DIGITS = 1 << DIGIT_BITS
    };
    struct run run = {g_new(struct code_range, count), count};
    uint64_t differing = 0;
    for (uint32_t index = 0; index < count; index++) {
        run.range[count - 1 - index] = ranges[index];
        differing |= ranges[index].start ^ ranges[0].start;
    }
    struct code_range *from = run.range, *to = ranges;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        uint32_t place[DIGITS + 1] = {0};
        for (uint32_t index = 0; index < count; index++)
            place[(from[index].start >> shift) % DIGITS + 1]++;
        for (unsigned digit = 1; digit < DIGITS; digit++)
            place[digit] += place[digit - 1];
        for (uint32_t index = 0; index < count; index++)
            to[place[(from[index].start >> shift) % DIGITS]++] = from[index];
        struct code_range *spare = from;
        from = to;
        to = spare;
    }
    if (from != run.range)
        memcpy(run.range, from, count * sizeof *from);
    return run;
}

struct range_index *range_index_create(void)
{
    return g_new0(struct range_index, 1);
}

void range_index_destroy(struct range_index *index)
{
    if (!index)
        return;
    for (unsigned run = 0; run < index->run_count; run++)
        g_free(index->run[run].range);
    g_free(index->run);
    g_free(index);
}

void range_index_add(struct range_index *index, struct code_range *ranges, size_t count,
                     int64_t horizon)
{
    if (!count)
        return;
    struct run run = sorted_run(ranges, (uint32_t)count);
    while (index->run_count && index->run[index->run_count - 1].count / 2 < run.count) {
        struct run older = index->run[--index->run_count];
        merge_into(&older, &run);
        run = older;
    }
    settle(&run, horizon);
    index->run = g_renew(struct run, index->run, index->run_count + 1);
    index->run[index->run_count++] = run;
}

void range_index_drop(struct range_index *index, int64_t horizon,
                      bool (*is_dead)(const struct code_range *range, const void *data),
                      const void *data)
{
    for (unsigned number = 0; number < index->run_count; number++) {
        struct run *run = &index->run[number];
        uint32_t kept = 0;
        for (uint32_t at = 0; at < run->count; at++) {
            if (!is_dead(&run->range[at], data))
                run->range[kept++] = run->range[at];
        }
        run->count = kept;
        settle(run, horizon);
        run->range = g_renew(struct code_range, run->range, run->count);
    }
}

/** The number of ranges that start at or below `address`. */
static uint32_t count_up_to(const struct run *run, uint64_t address)
{
    uint32_t low = 0, high = run->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (run->range[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool fits_better(const struct code_range *range, const struct code_range *best, int64_t time)
{
    bool was_there = range->since <= time;
    if (!best || was_there != (best->since <= time))
        return !best || was_there;
    return was_there == (range->record > best->record);
}

bool range_index_at(const struct range_index *index, uint64_t address, int64_t time,
                    struct code_range *found)
{
    const struct code_range *best = NULL;
    for (unsigned number = 0; number < index->run_count && address < UINT64_MAX; number++) {
        const struct run *run = &index->run[number];
        uint32_t at = count_up_to(run, address);
        while ((at = reaching(run, at - 1, address + 1)) != NO_RANGE)
            if (fits_better(&run->range[at], best, time))
                best = &run->range[at];
    }
    if (best)
        *found = *best;
    return best;
}

size_t range_index_size(const struct range_index *index)
{
    size_t size = 0;
    for (unsigned run = 0; run < index->run_count; run++)
        size += index->run[run].count;
    return size;
}
