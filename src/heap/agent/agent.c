#include "internal.h"

typedef uint64_t allocator_function(uint64_t, uint64_t, uint64_t, uint64_t);

static uint64_t call_original(const struct agent_call *call)
{
    const uint64_t *argument = call->argument;
    return ((allocator_function *)call->hook->original)(argument[0], argument[1], argument[2],
                                                        argument[3]);
}

/** Allocates what a `new` would, but without its handler or its exception. */
static uint64_t call_substitute(const struct agent_call *call, uint64_t size)
{
    allocator_function *substitute = (allocator_function *)call->hook->substitute;
    uint8_t alignment = call->hook->alignment_argument;
    return alignment == AGENT_NO_ARGUMENT ? substitute(size, 0, 0, 0)
                                          : substitute(call->argument[alignment], size, 0, 0);
}

static uint64_t requested_size(const struct agent_call *call)
{
    uint64_t size = call->argument[call->hook->size_argument];
    uint8_t count = call->hook->count_argument;
    if (count != AGENT_NO_ARGUMENT && __builtin_mul_overflow(size, call->argument[count], &size))
        return UINT64_MAX;
    return size;
}

static struct agent_site *site_of(const struct agent_call *call, uint64_t size)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t size_class = (uint64_t)__builtin_clzll(size | 1);
    uint64_t hash = (cpu_return_address(call) * golden + (uint64_t)call + size_class) * golden;
    return &agent_data.site[hash >> (64 - AGENT_SITE_BITS)];
}

static bool is_called_by_agent(const struct agent_call *call)
{
    return (uint64_t)&agent_data - cpu_return_address(call) < AGENT_DATA_OFFSET;
}

static void sample(const struct agent_call *call, uint64_t block, uint64_t size, uint64_t interval)
{
    // A function that this one called may have sampled the block too. The sampler discards that.
    live_release(live_claim(block));
    uint64_t weight = LARGER(size, interval);
    uint32_t slot = live_insert(block, call->site, weight);
    if (record_write(call, size, interval, slot)) {
        live_publish(slot);
        return;
    }
    live_release(live_claim(block));
    ADD(agent_data.counters.dropped, 1);
    ADD(agent_data.counters.dropped_bytes, interval == 1 ? size : weight);
}

static uint64_t handle_counted(struct agent_call *call)
{
    uint64_t size = call->argument[0], interval = sampling_decide(call->site, size);
    if (!interval || is_called_by_agent(call))
        return call->hook->original;
    bool is_new = call->hook->action == AGENT_NEW;
    uint64_t block = is_new ? call_substitute(call, size) : call_original(call);
    if (block)
        sample(call, block, size, interval);
    else if (is_new)
        return call->hook->original;
    call->argument[0] = block;
    return 0;
}

static uint64_t handle_outer(struct agent_call *call)
{
    uint64_t size = requested_size(call);
    struct live_claim old = {AGENT_NO_SLOT};
    if (call->hook->action == AGENT_REALLOCATE)
        old = live_claim(call->argument[0]);

    uint64_t result = call_original(call), block = result;
    if (call->hook->action == AGENT_POSIX_MEMALIGN)
        block = (int)result == 0 ? *(const uint64_t *)call->argument[0] : 0;
    if (old.slot != AGENT_NO_SLOT)
        (block || size == 0 ? live_release : live_restore)(old);

    if (block && !is_called_by_agent(call)) {
        call->site = site_of(call, size);
        uint64_t interval = sampling_decide(call->site, size);
        if (interval)
            sample(call, block, size, interval);
    }
    call->argument[0] = result;
    return 0;
}

uint64_t agent_handle(struct agent_call *call)
{
    switch (call->hook->action) {
    case AGENT_FREE:
        live_release(live_claim(call->argument[0]));
        return call->hook->original;
    case AGENT_ALLOCATE:
    case AGENT_NEW:
        return handle_counted(call);
    default:
        return handle_outer(call);
    }
}
