/*
 * Each site samples bytes as a Poisson process, so a block is sampled with probability
 * 1 - exp(-size / interval). The process has no memory, so a site counts down in short legs and
 * chooses its interval anew for each: a burst does not blind it afterwards.
 */
#include "internal.h"

enum {
    FINEST_INTERVAL = 256,
    // The coarsest that still finds 20 MB within 10%: the interval for the first GiB that is kept.
    PLATEAU_SHIFT = 6,
    PLATEAU_STEPS = 8,
    LIVE_PER_STEP = 8192,
    SAMPLES_PER_DOUBLING = 1024,
    CHURN_SAMPLES_PER_DOUBLING = 512,
    CALLS_PER_LEG = 1024,
    SHORTEST_LEG = 16 << 10,
    LONGEST_LEG = 1 << 20,
    PRESSURE_STEPS = 64,
};
#define COARSEST_INTERVAL (UINT64_C(1) << 40)

/** SplitMix64, on a sequence of the site's own. */
static uint32_t uniform(struct agent_site *site)
{
    uint64_t mixed = (site->random += 0x9e3779b97f4a7c15) ^ agent_data.settings.session;
    mixed += (uint64_t)site << 24;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (uint32_t)(mixed >> 32);
}

/**
 * Returns an exponential draw with this mean, or `limit` if that is less. By von Neumann's method,
 * which needs no logarithm: a falling run of uniform draws that starts at x has odd length with
 * probability exp(-x).
 */
static uint64_t exponential(struct agent_site *site, uint64_t mean, uint64_t limit)
{
    for (uint64_t whole = 0; whole < limit; whole += mean) {
        uint32_t first = uniform(site), last = first;
        bool odd = true;
        for (uint32_t next; (next = uniform(site)) < last; last = next)
            odd = !odd;
        if (odd)
            return SMALLER(limit, whole + (uint64_t)((unsigned __int128)mean * first >> 32));
    }
    return limit;
}

/** Bounds the number of live samples, whatever the size of the heap. */
static uint64_t finest_interval(void)
{
    uint64_t steps = (uint64_t)LARGER((int64_t)LOAD(agent_data.counters.live), 0) / LIVE_PER_STEP;
    if (steps > PLATEAU_SHIFT)
        steps = LARGER(steps, PLATEAU_SHIFT + PLATEAU_STEPS) - PLATEAU_STEPS;
    return (uint64_t)FINEST_INTERVAL << SMALLER(steps, 32);
}

/** A site that keeps most of its blocks stays finely sampled. One that frees them gets cheap. */
static uint64_t automatic_interval(struct agent_site *site)
{
    uint32_t second = LOAD(agent_data.pace.second), age = SMALLER(second - site->second, 63);
    site->second = second;
    site->allocated >>= age;
    site->freed >>= age;
    uint64_t for_growth =
        SMALLER(site->allocated / SAMPLES_PER_DOUBLING, FINEST_INTERVAL << PLATEAU_SHIFT);
    uint64_t churned = LARGER(2 * site->freed, site->allocated) - site->allocated;
    uint64_t for_churn = SMALLER(churned / CHURN_SAMPLES_PER_DOUBLING, COARSEST_INTERVAL) *
                         LOAD(agent_data.pace.churn_scale) / AGENT_UNIT_SCALE;
    uint64_t finest = finest_interval();
    return LARGER(finest, LARGER(for_growth, for_churn));
}

/** Past half full, each further step of the ring doubles the interval. */
static unsigned ring_pressure(void)
{
    uint64_t size = LOAD(agent_data.settings.ring_size), step = size / PRESSURE_STEPS;
    uint64_t head = __atomic_load_n(&agent_data.counters.head, __ATOMIC_ACQUIRE);
    uint64_t used = head - agent_oldest(head, LOAD(agent_data.pace.tail), size);
    if (!step || (int64_t)used <= (int64_t)size / 2)
        return 0;
    return (unsigned)SMALLER(used / step, PRESSURE_STEPS) - PRESSURE_STEPS / 2;
}

static void begin_leg(struct agent_site *site, uint64_t size)
{
    uint64_t interval = agent_data.settings.fixed_interval;
    unsigned pressure = ring_pressure();
    if (interval && pressure)
        ADD(agent_data.counters.thinned, 1);
    if (!interval)
        interval = automatic_interval(site);
    interval = SMALLER(interval, COARSEST_INTERVAL >> pressure) << pressure;

    uint64_t leg = LARGER(SMALLER(size, LONGEST_LEG / CALLS_PER_LEG) * CALLS_PER_LEG, SHORTEST_LEG);
    uint64_t draw = exponential(site, interval, leg);
    site->interval = interval;
    site->ends_in_sample = draw < leg;
    site->countdown = SMALLER(draw + 1, leg);
}

uint64_t sampling_decide(struct agent_site *site, uint64_t size)
{
    uint64_t countdown = LOAD(site->countdown);
    if (size < countdown) {
        site->countdown = countdown - size;
        return 0;
    }
    if (!LOAD(agent_data.settings.session) || LOAD(agent_data.settings.stopped)) {
        site->interval = 0;
        site->countdown = SHORTEST_LEG;
        return 0;
    }
    if (agent_data.settings.fixed_interval == 1)
        return 1;

    // The bytes that reach beyond a leg have their chance with the same interval.
    uint64_t interval = LOAD(site->interval), beyond = size - countdown;
    bool sampled = site->ends_in_sample;
    if (!interval) {
        begin_leg(site, size);
        interval = LOAD(site->interval);
        beyond = size;
        sampled = false;
    }
    sampled = sampled || (interval && exponential(site, interval, beyond) < beyond);
    begin_leg(site, size);
    return sampled ? interval : 0;
}
