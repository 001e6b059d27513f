#include "heap/session.h"

#include "base/quantity.h"
#include "base/warning.h"
#include "heap/hooks.h"
#include "heap/own_code.h"
#include "target/inject_guard.h"
#include "target/procfs.h"

// Reading each thread's status takes time, so many threads are reviewed less often.
enum {
    THREADS_PER_REVIEW = 32
};

struct heap_session *heap_session_prepare(struct address_space *space,
                                          const struct heap_options *options, struct error *err)
{
    struct process *process = address_space_process(space);
    SCOPED(heap_session_guard) struct heap_session *session = g_new0(struct heap_session, 1);
    session->options = *options;
    session->filters = premises_count_filters(process);
    session->allocators = allocator_set_find(space, err);
    enum inject_clearance clearance =
        session->allocators ? inject_guard(process, options->trust_seccomp, err) : INJECT_REFUSED;
    session->may_call_kernel = clearance == INJECT_SELF_READS;
    session->residence =
        clearance && ring_check_room(process, err) ? residence_open(process, err) : NULL;
    return session->residence && hooks_check(session->residence, session->allocators, err)
               ? g_steal_pointer(&session)
               : NULL;
}

static bool start_sampling(struct heap_session *session, struct error *err)
{
    session->ring = ring_start(session->residence, session->options.sample_bytes,
                               session->may_call_kernel, err);
    if (session->ring)
        own_code_add(session->residence);
    return session->ring;
}

bool heap_session_attach(struct heap_session *session, const struct injector *injector,
                         struct error *err)
{
    if (residence_move_in(session->residence, injector, err) &&
        hooks_install(session->residence, session->allocators, injector, &session->longest_pause,
                      err) &&
        start_sampling(session, err)) {
        for (unsigned index = 0; index < session->allocators->gaps->len; index++)
            warning_add("%s", (const char *)session->allocators->gaps->pdata[index]);
        return true;
    }
    int64_t pause;
    (void)!hooks_remove(session->residence, injector, &pause, NULL);
    return false;
}

struct heap_session *heap_session_inherit(const struct heap_session *parent, struct process *child)
{
    if (residence_is_shared_with(parent->residence, child))
        return NULL;
    SCOPED(heap_session_guard) struct heap_session *session = g_new(struct heap_session, 1);
    *session = (struct heap_session){parent->options, allocator_set_ref(parent->allocators),
                                     residence_inherit(parent->residence, child),
                                     .filters = parent->filters,
                                     .may_call_kernel = parent->may_call_kernel};
    if (!session->residence)
        return NULL;
    session->may_call_kernel &= premises_count_filters(child) == session->filters;
    return start_sampling(session, NULL) ? g_steal_pointer(&session) : NULL;
}

void heap_session_review(struct heap_session *session)
{
    struct process *process = session->residence->process;
    struct task_stat stat;
    if (!session->may_call_kernel || session->reviews_to_skip-- > 0 ||
        !process_read_stat(process, &stat))
        return;
    session->reviews_to_skip = stat.threads / THREADS_PER_REVIEW;
    if (premises_count_filters(process) > session->filters) {
        session->may_call_kernel = false;
        ring_forbid_kernel_calls(session->ring);
    }
}

bool heap_session_is_nested(const struct heap_session *session, const struct unwound *stack)
{
    for (const struct frame *frame = stack->frame; frame < stack->frame + stack->count; frame++) {
        if (frame->kind == CODE_IMAGE
                ? allocator_set_holds(session->allocators, frame->image, frame->address)
                : frame->address - session->residence->base < AGENT_DATA_OFFSET)
            return true;
    }
    return false;
}

static bool is_gone(const struct heap_session *session)
{
    return !residence_is_there(session->residence);
}

bool heap_session_detach(struct heap_session *session, const struct injector *injector,
                         struct error *err)
{
    int64_t pause = 0;
    if (!hooks_remove(session->residence, injector, &pause, err))
        return is_gone(session);
    session->longest_pause = MAX(session->longest_pause, pause);

    // It may have been stopped, or have installed a filter, since the attach.
    struct error reason;
    if (!is_gone(session) &&
        !(inject_guard(injector->process, session->options.trust_seccomp, &reason) &&
          residence_wipe(session->residence, injector, &reason)) &&
        !is_gone(session))
        warning_add("process %d is unhooked, but keeps %s of the agent's data until the next "
                    "attach: %s",
                    process_pid(injector->process),
                    quantity_bytes(residence_resident_bytes(session->residence)).text,
                    reason.cause);
    return true;
}

void heap_session_destroy(struct heap_session *session)
{
    if (!session)
        return;
    own_code_remove(session->residence);
    ring_destroy(session->ring);
    residence_close(session->residence);
    allocator_set_unref(session->allocators);
    g_free(session);
}
