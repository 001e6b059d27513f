#include "target/inject.h"
#include "target/maps.h"
#include "target/thread_stack.h"

#include <glib.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

enum {
    FRAME_SIZE = CALL_FRAME_SIZE + INJECT_DATA_SIZE,
    // If we are killed, signal handlers run below the frame.
    ROOM_FOR_SYSCALLS = 8 << 10,
    ROOM_FOR_FUNCTIONS = 48 << 10,
    SPARE_ROOM = 48 << 10,
};

struct stack_range {
    uint64_t limit; // How far down it may grow.
    uint64_t start, end;
};

static bool read_exactly(const struct hold *hold, uint64_t address, void *buffer, size_t size)
{
    return process_read_through(hold->process, hold->tid, address, buffer, size) == size;
}

/** The kernel aborts a restartable sequence only if it finds the pc still inside. */
static bool is_in_rseq(const struct hold *hold, uint64_t pc)
{
    const enum __ptrace_request get_rseq_configuration = (enum __ptrace_request)0x420f;
    struct {
        uint64_t area;
        uint32_t rest[4];
    } configuration = {0};
    uint64_t current = 0;
    struct rseq_cs section;
    return ptrace(get_rseq_configuration, hold->tid, sizeof configuration, &configuration) > 0 &&
           configuration.area &&
           read_exactly(hold, configuration.area + offsetof(struct rseq, rseq_cs), &current, 8) &&
           current && read_exactly(hold, current, &section, sizeof section) &&
           pc - section.start_ip < section.post_commit_offset;
}

static struct stack_range main_stack(const struct hold *hold, const struct maps *maps)
{
    for (size_t index = maps->count; index-- > 1;) {
        const struct mapping *stack = &maps->mapping[index];
        if (strcmp(stack->path, "[stack]") != 0)
            continue;
        struct rlimit size = {0};
        prlimit(hold->tid, RLIMIT_STACK, NULL, &size);
        uint64_t limit = stack->end - MIN(size.rlim_cur, (stack->end - stack[-1].end) / 2);
        return (struct stack_range){MIN(limit, stack->start), stack->start, stack->end};
    }
    return (struct stack_range){0};
}

/** The stack that the thread was born with, which a fiber or a goroutine is not on. */
static struct stack_range own_stack(const struct hold *hold, const struct maps *maps)
{
    uint64_t thread = arch_thread_pointer(hold->tid, &hold->context), page[THREAD_NOTE_WORDS];
    const struct mapping *block = maps_find(maps, thread);
    int note = block && read_exactly(hold, thread_stack_note_area(thread), page, sizeof page)
                   ? thread_stack_find_note(page, thread)
                   : -1;
    // The first thread has no such block, unless another thread forked the process.
    uint64_t sp = arch_context_regs(&hold->context).value[ARCH_REG_SP];
    if (hold->tid == process_pid(hold->process) && (note < 0 || sp < page[note] || sp >= thread))
        return main_stack(hold, maps);
    if (note < 0)
        return (struct stack_range){0};
    uint64_t start = MAX(page[note], block->start); // The note counts the guard.
    return (struct stack_range){start, start, thread};
}

/** For a thread that is away from its own stack: a stretch at the far end that was never used. */
static uint64_t spare_room(const struct hold *hold, struct stack_range stack)
{
    g_autofree uint8_t *bytes = g_malloc(SPARE_ROOM);
    if (stack.end - stack.start < 2 * SPARE_ROOM ||
        !read_exactly(hold, stack.start, bytes, SPARE_ROOM))
        return 0;
    size_t untouched = 0;
    while (untouched < SPARE_ROOM && !bytes[untouched])
        untouched++;
    // It stays well away from whatever is in use above.
    return untouched / 2 >= ROOM_FOR_SYSCALLS ? (stack.start + untouched / 2) & -UINT64_C(16) : 0;
}

uint64_t inject_find_room(const struct hold *hold, const struct maps *maps, bool calls_functions)
{
    struct regs regs = arch_context_regs(&hold->context);
    if (is_in_rseq(hold, regs.value[ARCH_REG_PC]) ||
        !arch_can_enter_call_stub(hold->tid, &hold->context))
        return 0;
    struct stack_range stack = own_stack(hold, maps);
    uint64_t sp = regs.value[ARCH_REG_SP];
    if (sp < stack.limit || sp >= stack.end)
        return calls_functions ? 0 : spare_room(hold, stack);
    uint64_t frame = (sp - ARCH_RED_ZONE - FRAME_SIZE) & -UINT64_C(16);
    return frame >= stack.limit + (calls_functions ? ROOM_FOR_FUNCTIONS : ROOM_FOR_SYSCALLS) ? frame
                                                                                             : 0;
}
