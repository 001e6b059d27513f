#pragma once

#include "capture/budget.h"
#include "capture/events.h"
#include "target/maps.h"
#include "unwind/unwinder.h"

/* How much of a stack to copy: all that the unwinder will need, and little more. */

/** Where the stacks of one process lie. Zeroed, it knows of none yet. */
struct stack_map {
    struct maps *maps;
    struct budget reading;
};

/** Reusable room for the bytes of one copy. Zeroed, it is empty. */
struct stack_buffer {
    uint8_t *bytes[STACK_SEGMENTS];
    size_t capacity[STACK_SEGMENTS];
};

/** Reads the mappings now, so that no pause has to. */
void stack_map_load(struct stack_map *map, struct process *process);
void stack_map_clear(struct stack_map *map);
void stack_buffer_clear(struct stack_buffer *buffer);

/** Copies the stack that `sample->copy.regs` point to. The bytes stay in `buffer`. */
void stack_window_copy(struct stack_map *map, struct stack_buffer *buffer, struct event *sample);

/** Updates the thread's hints. Returns whether the next copy of that stack would hold more. */
bool stack_window_learn(const struct event *sample, enum unwind_end end, uint64_t stack_top);
