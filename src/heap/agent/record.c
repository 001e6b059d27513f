#include "internal.h"
#include "target/thread_stack.h"

#include <asm/unistd.h>

enum {
    MAX_STACK = AGENT_MAX_RECORD - sizeof(struct agent_record),
    WARM_PART = 32 << 10,
    UNKNOWN_STACK = 16 << 10,
};

static bool is_on_main_stack(uint64_t sp, uint64_t top)
{
    return sp >= agent_data.settings.main_stack_low && sp < top;
}

/** Returns the top of the stack at `sp` if it is the thread's own, and so readable; else 0. */
static uint64_t known_stack_top(uint64_t sp)
{
    uint64_t main_top = agent_data.settings.main_stack_top;
    if (is_on_main_stack(sp, main_top))
        return main_top;

    uint64_t thread = cpu_thread_pointer();
    const uint64_t *page = (const uint64_t *)thread_stack_note_area(thread);
    if (sp >= thread)
        return 0;
    int note = (int)((unsigned)LOAD(agent_data.stack_note) % (THREAD_NOTE_WORDS - 1));
    if (!note || !thread_stack_is_note(page + note, thread)) {
        note = thread_stack_find_note(page, thread);
        if (note < 0)
            return 0;
        agent_data.stack_note = note;
    }
    return sp >= page[note] ? thread : 0;
}

/** A fiber's stack may end anywhere, so the kernel copies it, and stops at the first gap. */
static uint64_t copy_through_kernel(void *to, uint64_t from, uint64_t size)
{
    uint64_t local[] = {(uint64_t)to, size}, remote[] = {from, size};
    long self = cpu_syscall(__NR_gettid, 0, 0, 0, 0, 0, 0);
    long copied = cpu_syscall(__NR_process_vm_readv, self, (long)local, 1, (long)remote, 1, 0);
    return (uint64_t)LARGER(copied, 0);
}

static bool reserve(uint64_t ring_size, uint32_t length, uint64_t *position)
{
    uint64_t head = LOAD(agent_data.counters.head);
    do {
        // A stale head may be behind the tail; the swap then fails and renews it.
        uint64_t tail = __atomic_load_n(&agent_data.pace.tail, __ATOMIC_ACQUIRE);
        if ((int64_t)(head - agent_oldest(head, tail, ring_size)) + length > (int64_t)ring_size)
            return false;
        bool restarts = head == tail && (head & (ring_size - 1)) >= WARM_PART;
        *position = restarts ? agent_restart_position(tail, ring_size) : head;
    } while (!SWAP_IF(agent_data.counters.head, &head, *position + length));
    return true;
}

bool record_write(const struct agent_call *call, uint64_t size, uint64_t interval, uint32_t slot)
{
    struct regs regs;
    cpu_caller_regs(call, &regs);
    uint64_t sp = regs.value[ARCH_REG_SP], top = known_stack_top(sp);
    bool through_kernel = !top && LOAD(agent_data.pace.may_call_kernel);
    if (!top)
        top = through_kernel ? sp + UNKNOWN_STACK : ((sp - 1) | (THREAD_PAGE_SIZE - 1)) + 1;
    uint64_t stack_size = SMALLER(top - sp, MAX_STACK);

    uint64_t session = agent_data.settings.session, position;
    uint64_t ring_size = SMALLER(LOAD(agent_data.settings.ring_size), AGENT_MAX_RING);
    uint32_t length =
        (uint32_t)(sizeof(struct agent_record) + stack_size + AGENT_RECORD_ALIGNMENT - 1) &
        -(uint32_t)AGENT_RECORD_ALIGNMENT;
    if (!ring_size || !reserve(ring_size, length, &position))
        return false;

    uint64_t offset = position & (ring_size - 1) & -(uint64_t)AGENT_RECORD_ALIGNMENT;
    struct agent_record *record = (struct agent_record *)(agent_data.ring + offset);
    if (through_kernel)
        stack_size = copy_through_kernel(record + 1, sp, stack_size);
    else
        cpu_copy(record + 1, (const void *)sp, stack_size);
    record->length = length;
    record->stack_size = (uint32_t)stack_size;
    record->slot = slot;
    record->size = size;
    record->interval = interval;
    record->thread =
        is_on_main_stack(sp, agent_data.settings.main_stack_top) ? 0 : cpu_thread_pointer();
    cpu_copy(&record->regs, &regs, sizeof regs);
    __atomic_store_n(&agent_data.committed[offset / AGENT_RECORD_ALIGNMENT],
                     agent_commit_mark(session, position), __ATOMIC_RELEASE);
    return true;
}
