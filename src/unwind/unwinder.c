#include "unwind/unwinder.h"

#include "unwind/code_step.h"
#include "unwind/expression_step.h"
#include "unwind/runtimes.h"

#include <glib.h>

struct unwinder {
    struct rule_book *rules;
    struct expression_stepper *expressions;
    struct frame *frame;
    size_t capacity;
};

struct unwinder *unwinder_create(void)
{
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    unwinder->rules = rule_book_create();
    unwinder->expressions = expression_stepper_create();
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    rule_book_destroy(unwinder->rules);
    expression_stepper_destroy(unwinder->expressions);
    g_free(unwinder->frame);
    g_free(unwinder);
}

/** Also names a frame of generated code, and makes one that should be left out CODE_UNKNOWN. */
static enum step step_without_table(struct unwinder *unwinder, struct cursor *cursor,
                                    struct frame *frame)
{
    struct jit_function function = {0};
    if (frame->kind == CODE_JIT && jit_table_at(address_space_jit(cursor->space), frame->address,
                                                cursor->copy->time, &function)) {
        frame->jit_name = function.name;
        if (runtime_ruling(function.name) == RULING_ROOT)
            return STEP_ROOT;
    }
    uint64_t sp = cursor_sp(cursor);
    enum step result = code_step(unwinder->rules, cursor, frame->jit_name ? function.start : 0);
    // Past the end of an image's code there are only our own stubs, which are no frames of its.
    if (result == STEP_DONE && cursor_sp(cursor) > sp && frame->image &&
        !elf_view_at(image_view(frame->image), frame->address).size)
        frame->kind = CODE_UNKNOWN;
    return result;
}

static enum step step(struct unwinder *unwinder, struct cursor *cursor, struct frame *frame)
{
    const struct ruling *ruling = rule_book_consult(unwinder->rules, cursor, FROM_TABLES, 0);
    enum step result;
    switch (ruling->kind) {
    case RULING_RULE:
        result = cursor_apply(cursor, &ruling->rule);
        break;
    case RULING_EXPRESSION:
        result = expression_step(unwinder->expressions, cursor);
        if (result == STEP_LOST)
            return code_step(unwinder->rules, cursor, 0);
        break;
    case RULING_ROOT:
        return STEP_ROOT;
    case RULING_SIGNAL_RETURN:
        frame->address += cursor->after_call; // No call precedes it.
        return cursor_leave_signal(cursor);
    case RULING_STACK_SWITCH:
        return code_step_across_stacks(unwinder->rules, cursor);
    default:
        return step_without_table(unwinder, cursor, frame);
    }
    if (result == STEP_NEEDS_REGISTERS) {
        cursor->did_without_fp = true;
        return code_step_without_fp(unwinder->rules, cursor);
    }
    // Some threads begin with a return address of 0 in place of a mark in the tables.
    return result == STEP_DONE && cursor_pc(cursor) == 0 ? STEP_ROOT : result;
}

/** Adds the cursor's frame, and moves to its caller. */
static enum step take_frame(struct unwinder *unwinder, struct cursor *cursor, size_t *count)
{
    uint64_t address = cursor_address(cursor), sp = cursor_sp(cursor), pc = cursor_pc(cursor);
    if (address < cursor->region.start || address >= cursor->region.end)
        cursor->region = address_space_find(cursor->space, address, cursor->copy->time);
    const struct code_region *region = &cursor->region;
    if (region->kind == CODE_UNKNOWN && *count > 0)
        return STEP_LOST;
    if (*count == unwinder->capacity) {
        unwinder->capacity = 2 * *count + 64;
        unwinder->frame = g_renew(struct frame, unwinder->frame, unwinder->capacity);
    }
    struct frame *frame = &unwinder->frame[(*count)++];
    *frame = (struct frame){region->kind, region->image, NULL, address - region->bias};
    enum step result = region->kind == CODE_UNKNOWN ? STEP_LOST : step(unwinder, cursor, frame);
    if (result != STEP_DONE)
        return result;
    *count -= frame->kind == CODE_UNKNOWN;
    if (cursor_sp(cursor) < sp)
        cursor->stack_top =
            0; // What was read on the stack that we have left says nothing of this one.
    return cursor_sp(cursor) == sp && cursor_pc(cursor) == pc ? STEP_LOST : STEP_DONE;
}

struct unwound unwinder_unwind(struct unwinder *unwinder, struct address_space *space,
                               const struct stack_copy *copy)
{
    struct cursor cursor = {space, copy, copy->regs, copy->pc_is_return_address};
    // More frames than words means that damaged tables or stacks have led in a circle.
    size_t count = 0, limit = (copy->segment[0].size + copy->segment[1].size) / 8 + 16;
    enum step result = STEP_DONE;
    while (result == STEP_DONE)
        result = count < limit ? take_frame(unwinder, &cursor, &count) : STEP_LOST;
    if (result == STEP_LOST && cursor.did_without_fp)
        result = STEP_NEEDS_REGISTERS;
    if (result == STEP_NEEDS_REGISTERS && regs_has(&copy->regs, ARCH_REG_FP))
        result = STEP_LOST;
    return (struct unwound){unwinder->frame, count, (enum unwind_end)result, cursor.stack_top};
}
