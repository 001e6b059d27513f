#include "capture/stack_window.h"

#include "base/clock.h"

#include <stdatomic.h>

enum {
    SMALLEST_WINDOW = 16 << 10,
    LARGEST_WINDOW = 16 << 20, // For a stack whose end we do not know.
    LARGEST_STACK = 128 << 20,
    TOP_MARGIN = 256,          // Root frames differ a little: the loader has its own.
    SIGNAL_SEARCH = 128 << 10, // How deep a handler may be for its frame to be found.
};

static const double MAP_READING_SHARE = 0.005;

void stack_map_load(struct stack_map *map, struct process *process)
{
    int64_t began = clock_now();
    maps_destroy(map->maps);
    map->maps = maps_read(process);
    map->reading.share = MAP_READING_SHARE;
    budget_spend(&map->reading, began, clock_now() - began);
}

void stack_map_clear(struct stack_map *map)
{
    g_clear_pointer(&map->maps, maps_destroy);
}

void stack_buffer_clear(struct stack_buffer *buffer)
{
    for (int index = 0; index < STACK_SEGMENTS; index++)
        g_free(buffer->bytes[index]);
    *buffer = (struct stack_buffer){0};
}

static uint64_t window_of(const struct stack_hints *hints)
{
    uint64_t window = hints->window;
    return MAX(window, SMALLEST_WINDOW);
}

/** Returns where the stack at `sp` ends, or 0 if that is unknown. */
static uint64_t known_end(const struct stack_map *map, const struct stack_hints *hints, uint64_t sp)
{
    // Stacks do not overlap, so a top just above is this stack's or lies beyond it.
    uint64_t top = hints->top_varies ? 0 : hints->top;
    if (top > sp && top - sp <= window_of(hints))
        return top + TOP_MARGIN;
    const struct mapping *stack = map->maps ? maps_find_stack(map->maps, sp) : NULL;
    if (!stack || stack->end - sp > LARGEST_STACK)
        return 0;
    return top > sp ? MIN(top + TOP_MARGIN, stack->end) : stack->end;
}

static void read_up_to(const struct sampled_thread *thread, struct stack_buffer *buffer, int index,
                       struct stack_segment *segment, uint64_t end)
{
    size_t size = end - segment->address;
    if (size > buffer->capacity[index]) {
        buffer->capacity[index] = MAX(size, 2 * buffer->capacity[index]);
        buffer->bytes[index] = g_realloc(buffer->bytes[index], buffer->capacity[index]);
    }
    segment->bytes = buffer->bytes[index];
    if (size > segment->size)
        segment->size +=
            process_read_through(thread->process, thread->tid, segment->address + segment->size,
                                 buffer->bytes[index] + segment->size, size - segment->size);
}

static void copy_segment(struct stack_map *map, struct stack_buffer *buffer, struct event *sample,
                         int index, uint64_t sp)
{
    const struct sampled_thread *thread = sample->thread;
    struct stack_segment *segment = &sample->copy.segment[index];
    uint64_t known = known_end(map, &thread->hints, sp),
             end = known ? known : sp + window_of(&thread->hints);
    if (sp - ARCH_RED_ZONE > sp || end < sp)
        return;
    *segment = (struct stack_segment){.address = sp - ARCH_RED_ZONE};
    read_up_to(thread, buffer, index, segment, end);
    if (segment->size == 0) { // The red zone may lie in a guard page.
        segment->address = sp;
        read_up_to(thread, buffer, index, segment, end);
    }
    bool filled = segment->address + segment->size == end;
    if (filled && !known && !(map->maps && maps_find(map->maps, sp)) &&
        budget_allows(&map->reading, clock_now())) {
        stack_map_load(map, thread->process);
        known = known_end(map, &thread->hints, sp);
        if (known)
            read_up_to(thread, buffer, index, segment, known);
    }
    sample->filled_window |= filled;
}

void stack_window_copy(struct stack_map *map, struct stack_buffer *buffer, struct event *sample)
{
    struct stack_copy *copy = &sample->copy;
    copy->time = clock_now();
    if (!regs_has(&copy->regs, ARCH_REG_SP))
        return;
    copy_segment(map, buffer, sample, 0, copy->regs.value[ARCH_REG_SP]);
    const struct stack_segment *first = &copy->segment[0];
    uint64_t interrupted =
        arch_interrupted_sp(first->address, first->bytes, MIN(first->size, SIGNAL_SEARCH));
    if (!interrupted && sample->thread->hints.switches && regs_has(&copy->regs, ARCH_REG_FP))
        interrupted = stack_copy_follow_fp(copy, copy->regs.value[ARCH_REG_FP], UINT64_MAX);
    if (interrupted)
        copy_segment(map, buffer, sample, 1, interrupted);
}

bool stack_window_learn(const struct event *sample, enum unwind_end end, uint64_t stack_top)
{
    struct stack_hints *hints = &sample->thread->hints;
    const struct stack_segment *last = &sample->copy.segment[sample->copy.segment[1].size > 0];
    uint64_t window = window_of(hints), top = hints->top;
    if (end == UNWIND_ROOT && stack_top - last->address <= last->size) {
        if (top < stack_top || top - stack_top > TOP_MARGIN)
            hints->top = stack_top;
        if (stack_top - last->address < window / 8)
            hints->window = window - window / 64;
    }
    if (end == UNWIND_OTHER_STACK)
        return !atomic_exchange(&hints->switches, true);
    if (end != UNWIND_OUT_OF_STACK || !sample->filled_window)
        return false;
    if (top && !hints->top_varies && last->address + last->size == top + TOP_MARGIN) {
        hints->top_varies = true;
        return true;
    }
    // Several samples may have been copied with the same small window before we saw the first.
    uint64_t larger = MIN(4 * last->size, LARGEST_WINDOW);
    hints->window = MAX(window, larger);
    return larger > last->size;
}
