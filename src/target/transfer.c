#include "target/transfer.h"

#include "target/maps.h"
#include "target/padding.h"
#include "target/transfer_rest.h"
#include "target/wait_stub.h"

#include <glib.h>
#include <string.h>

enum {
    STACK_ALIGNMENT = 16,
    // Far less than a signal would push, and within the reserve of a goroutine's stack.
    ROOM_ON_ANY_STACK = 512,
};

static bool read_live_frame(struct process *process, pid_t tid, const struct regs *regs,
                            struct transfer_frame *frame)
{
    uint64_t stub = padding_last_address(process, PADDING_TRANSFER);
    return stub && regs->value[ARCH_REG_PC] - stub <= arch_transfer_stub_resume_offset() &&
           process_read_through(process, tid, regs->value[ARCH_REG_SP], frame, sizeof *frame) ==
               sizeof *frame;
}

void transfer_see_through_stub(struct process *process, pid_t tid, struct regs *regs)
{
    struct transfer_frame frame;
    wait_stub_see_through(process, tid, regs);
    if (read_live_frame(process, tid, regs, &frame)) {
        regs_set(regs, ARCH_REG_PC, frame.pc);
        regs_set(regs, ARCH_REG_SP, frame.sp);
    }
}

static bool stack_has_room(const struct hold *hold, uint64_t lowest, uint64_t sp)
{
    if (sp - ARCH_RED_ZONE - lowest <= ROOM_ON_ANY_STACK)
        return true;
    SCOPED(maps_guard) struct maps *maps = maps_read(hold->process);
    const struct mapping *stack = maps ? maps_find_stack(maps, sp) : NULL;
    return stack && lowest >= stack->start;
}

static size_t frame_size(const struct transfer_rest *rest)
{
    return sizeof(struct transfer_frame) + (rest->has_message ? sizeof rest->message : 0) +
           rest->vector_count * sizeof *rest->vector;
}

/** Writes the frame, then the call's message and vectors, and points the call at those. */
static bool write_frame(const struct hold *hold, uint64_t address,
                        const struct transfer_frame *frame, struct transfer_rest *rest)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const void *)frame, sizeof *frame);
    if (rest->vector_count > 0)
        rest->call.argument[1] = address + bytes->len;
    if (rest->has_message) {
        rest->message.msg_iov = (void *)(address + bytes->len + sizeof rest->message);
        rest->message.msg_iovlen = rest->vector_count;
        g_byte_array_append(bytes, (const void *)&rest->message, sizeof rest->message);
    } else if (rest->vector_count > 0) {
        rest->call.argument[2] = rest->vector_count;
    }
    g_byte_array_append(bytes, (const void *)rest->vector,
                        (unsigned)(rest->vector_count * sizeof *rest->vector));
    return process_write_through(hold->process, hold->tid, address, bytes->data, bytes->len);
}

static uint64_t place_below(uint64_t address, uint64_t size)
{
    return (address - size) & -(uint64_t)STACK_ALIGNMENT;
}

enum transfer_fate transfer_continue(const struct hold *hold, struct thread_context *context)
{
    struct transfer_rest rest;
    enum transfer_fate fate = transfer_find_rest(hold, &rest);
    if (fate != TRANSFER_CONTINUED)
        return fate;
    size_t stub_size;
    const uint8_t *code = arch_transfer_stub(&stub_size);
    uint64_t stub = padding_place(hold, PADDING_TRANSFER, code, stub_size);
    if (!stub)
        return TRANSFER_LEFT_SHORT;

    struct regs regs = arch_context_regs(context);
    uint64_t sp = regs.value[ARCH_REG_SP], size = frame_size(&rest);
    struct transfer_frame frame;
    bool in_stub = read_live_frame(hold->process, hold->tid, &regs, &frame);
    if (!in_stub) {
        frame = (struct transfer_frame){.pc = regs.value[ARCH_REG_PC], .sp = sp};
        memcpy(frame.argument, hold->syscall.call.argument, sizeof frame.argument);
    }
    // The live frame must stay whole until the commit. A new one replaces it from one of two
    // places, so that a long transfer takes no more stack however often it is cut.
    uint64_t address = place_below(frame.sp - ARCH_RED_ZONE, size);
    if (in_stub && address - sizeof(uint64_t) < sp + frame.size)
        address = place_below(sp, size);
    frame.done += (uint64_t)hold->syscall.result;
    frame.size = size;
    if (!stack_has_room(hold, address, frame.sp) || !write_frame(hold, address, &frame, &rest))
        return TRANSFER_LEFT_SHORT;
    return arch_enter_transfer_stub(hold->tid, context, &rest.call, stub, address)
               ? TRANSFER_CONTINUED
               : TRANSFER_LEFT_SHORT;
}
