#include "capture/sleeper.h"

#include "base/clock.h"
#include "capture/ledger.h"
#include "capture/roster.h"
#include "target/transfer.h"

#include <sys/syscall.h>

#define BETWEEN_STOPS SECOND

/** Hashes the innermost frames, which tell one way of reaching this sp and pc from another. */
static unsigned hash_stack(const struct stack_copy *copy)
{
    enum {
        HASHED = 256
    };
    const struct stack_segment *segment = &copy->segment[0];
    size_t skipped = MIN(copy->regs.value[ARCH_REG_SP] - segment->address, segment->size);
    if (skipped == segment->size)
        return 0;
    g_autoptr(GBytes) frames =
        g_bytes_new_static(segment->bytes + skipped, MIN(segment->size - skipped, HASHED));
    return g_bytes_hash(frames);
}

void sleeper_remember(struct watched_thread *thread, const struct stack_copy *copy)
{
    thread->remembered = (struct remembered_regs){copy->regs, hash_stack(copy), copy->time};
}

static void recall_frame_pointer(const struct watched_thread *thread, struct stack_copy *copy)
{
    const struct regs *then = &thread->remembered.regs;
    if (then->known && then->value[ARCH_REG_SP] == copy->regs.value[ARCH_REG_SP] &&
        then->value[ARCH_REG_PC] == copy->regs.value[ARCH_REG_PC] &&
        thread->remembered.stack_hash == hash_stack(copy))
        copy->regs = *then;
}

static bool has_stayed(struct watched_thread *thread, const struct thread_block *block)
{
    uint64_t runs = thread->times.runs;
    if (!roster_read_times(thread))
        return false;
    if (thread->probe.features.schedstat)
        return thread->times.runs == runs;
    struct thread_block again;
    return thread_read_position(&thread->probe, &again) == THREAD_BLOCKED &&
           again.regs.value[ARCH_REG_SP] == block->regs.value[ARCH_REG_SP];
}

bool sleeper_sample(struct watch *watch, struct watched_thread *thread,
                    const struct thread_block *block, int64_t time, bool is_retake)
{
    struct task_stat stat;
    // A thread that has come to a stop of ours is no sleeper, and is about to give its sample.
    if (!thread_read_stat(&thread->probe, &stat) || (thread->awaited && stat.state == 't'))
        return false;
    thread->name = stat.name;
    if (thread->probe.tid == process_pid(thread->process->process))
        thread->process->name = stat.name;
    struct event sample = watch_event(watch, thread, EVENT_SAMPLE);
    sample.copy.regs = stat.is_kernel_worker ? (struct regs){0} : block->regs;
    transfer_see_through_stub(sample.process, thread->probe.tid, &sample.copy.regs);
    stack_window_copy(&thread->process->stacks, &watch->buffer, &sample);
    if (!has_stayed(thread, block))
        return false;

    recall_frame_pointer(thread, &sample.copy);
    sample.activity.kind = activity_blocked_kind(stat.state);
    // A timed wait that a stop interrupted goes on under this name.
    if (block->call.number != SYS_restart_syscall || !syscall_is_wait(&thread->activity.call) ||
        !thread->has_stack)
        sample.activity.call = block->call;
    thread->activity = sample.activity;
    sample.time = time;
    sample.is_in_call = true;
    sample.is_retake = is_retake;
    sample.may_stop = !stat.is_kernel_worker && !stat.is_exiting &&
                      activity_survives_stop(&sample.activity) && !thread->awaited &&
                      sample.copy.time - thread->remembered.stopped_at > BETWEEN_STOPS &&
                      !thread->process->before_exec;
    ledger_add_sample(watch, thread, &sample);
    return true;
}
