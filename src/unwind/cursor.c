#include "unwind/cursor.h"

#include <glib.h>

static struct code_region region_at(const struct cursor *cursor, uint64_t address)
{
    if (address >= cursor->region.start && address < cursor->region.end)
        return cursor->region;
    return address_space_peek(cursor->space, address, cursor->copy->time);
}

size_t cursor_read_code(const struct cursor *cursor, uint64_t address, void *buffer, size_t size)
{
    struct code_region region = region_at(cursor, address);
    if (region.kind == CODE_UNKNOWN)
        return 0;
    return address_space_read(cursor->space, &region, address, buffer, size);
}

bool cursor_read_site(const struct cursor *cursor, uint64_t pc, struct return_site *site)
{
    struct code_region region = region_at(cursor, pc);
    if (region.kind == CODE_UNKNOWN)
        return false;
    *site = (struct return_site){.pc = pc};
    size_t before = MIN(sizeof site->before, pc - region.start);
    address_space_read(cursor->space, &region, pc - before,
                       site->before + sizeof site->before - before, before);
    address_space_read(cursor->space, &region, pc, site->after, sizeof site->after);
    return true;
}

enum step cursor_leave_signal(struct cursor *cursor)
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
