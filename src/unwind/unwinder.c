#include "unwind/unwinder.h"

#include "code/cfi.h"
#include "unwind/expression_step.h"

#include <glib.h>

enum {
    CACHE_BITS = 13
};

struct cached {
    uint64_t serial, address;
    int answer;
    struct frame_rule rule;
};
enum {
    ANSWER_SIGNAL = 100
};

struct unwinder {
    struct cached *cache;
    struct expression_stepper *expressions;
    struct frame *frame;
    size_t capacity;
};

struct unwinder *unwinder_create(void)
{
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    unwinder->cache = g_new0(struct cached, 1 << CACHE_BITS);
    unwinder->expressions = expression_stepper_create();
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    expression_stepper_destroy(unwinder->expressions);
    g_free(unwinder->cache);
    g_free(unwinder->frame);
    g_free(unwinder);
}

static enum step step_out_of_signal(struct cursor *cursor)
{
    struct regs interrupted = {.known = (UINT64_C(1) << ARCH_REG_COUNT) - 1};
    for (int number = 0; number < ARCH_REG_COUNT; number++) {
        if (!cursor_read(cursor, cursor_sp(cursor) + arch_signal_frame_offset(number),
                         &interrupted.value[number]))
            return STEP_OUT_OF_STACK;
    }
    cursor->regs = interrupted;
    cursor->after_call = false;
    return STEP_DONE;
}

static enum step step(struct unwinder *unwinder, struct cursor *cursor, struct frame *frame)
{
    struct image *image = cursor->region.image;
    if (!image)
        return STEP_LOST;
    uint64_t serial = image_serial(image) * 2 + cursor->after_call;
    struct cached *entry =
        &unwinder->cache[(frame->address + serial) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
    if (entry->serial != serial || entry->address != frame->address) {
        uint8_t code[16];
        size_t size = address_space_read(cursor->space, &cursor->region, cursor_pc(cursor), code,
                                         sizeof code);
        *entry = (struct cached){serial, frame->address};
        entry->answer = arch_is_signal_return(code, size)
                            ? ANSWER_SIGNAL
                            : (int)cfi_rule(image_cfi(image), frame->address, &entry->rule);
    }
    switch (entry->answer) {
    case CFI_RULE:
        return cursor_apply(cursor, &entry->rule);
    case CFI_ROOT:
        return STEP_ROOT;
    case CFI_COMPLEX:
        return expression_step(unwinder->expressions, cursor);
    case ANSWER_SIGNAL:
        frame->address += cursor->after_call;
        return step_out_of_signal(cursor);
    default:
        return STEP_LOST;
    }
}

struct unwound unwinder_unwind(struct unwinder *unwinder, struct address_space *space,
                               const struct stack_copy *copy)
{
    struct cursor cursor = {space, copy, copy->regs, copy->pc_is_return_address};
    size_t count = 0, limit = (copy->segment[0].size + copy->segment[1].size) / 8 + 16;
    enum step result = STEP_DONE;
    while (result == STEP_DONE) {
        uint64_t address = cursor_address(&cursor);
        if (address < cursor.region.start || address >= cursor.region.end)
            cursor.region = address_space_find(space, address, copy->time);
        if (count == limit || (count && cursor.region.kind == CODE_UNKNOWN)) {
            result = STEP_LOST;
            break;
        }
        if (count == unwinder->capacity)
            unwinder->frame =
                g_renew(struct frame, unwinder->frame, unwinder->capacity = 2 * count + 64);
        struct frame *frame = &unwinder->frame[count++];
        *frame = (struct frame){cursor.region.kind, cursor.region.image, NULL,
                                address - cursor.region.bias};
        result = step(unwinder, &cursor, frame);
    }
    return (struct unwound){unwinder->frame, count, (enum unwind_end)result, cursor.stack_top};
}
