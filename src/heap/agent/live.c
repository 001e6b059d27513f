/*
 * A free touches only this table and never the ring, so neither a full ring nor a stopped sampler
 * can make a freed block look like a leak.
 */
#include "internal.h"

// An entry is a block's address, the site that allocated it and the logarithm of its weight.
enum {
    WEIGHT_BITS = 6,
    ORIGIN_BITS = AGENT_SITE_BITS + WEIGHT_BITS,
    ALIGNMENT_BITS = 3,
    CLAIMED = 1,
    CHOICES = 2,
};

static uint64_t key_of(uint64_t block)
{
    return block >> ALIGNMENT_BITS << ORIGIN_BITS;
}

/** Roughly, which is enough to choose an interval. */
static uint64_t weight_of(uint64_t entry)
{
    return UINT64_C(3) << entry % (1 << WEIGHT_BITS) >> 1;
}

static uint8_t *filter_of(uint64_t block)
{
    return &agent_data.filter[block >> AGENT_FILTER_SHIFT & ((1 << AGENT_FILTER_BITS) - 1)];
}

/** A count that has reached its limit stays there. */
static void adjust_filter(uint64_t block, int change)
{
    uint8_t *filter = filter_of(block), count = LOAD(*filter);
    while (count != UINT8_MAX && count + change >= 0 &&
           !SWAP_IF(*filter, &count, (uint8_t)(count + change))) {
    }
}

static uint32_t first_slot(uint64_t key, unsigned choice)
{
    uint64_t hash = (key >> ORIGIN_BITS) * (choice ? 0xbf58476d1ce4e5b9 : 0x9e3779b97f4a7c15) >> 32;
    uint64_t buckets = SMALLER(agent_data.settings.bucket_count, AGENT_MAX_BUCKETS);
    return (uint32_t)(hash * buckets >> 32) * AGENT_BUCKET_SLOTS;
}

static unsigned occupancy(uint32_t first)
{
    unsigned count = 0;
    for (uint32_t slot = first; slot < first + AGENT_BUCKET_SLOTS; slot++)
        count += LOAD(agent_data.slot[slot]) != 0;
    return count;
}

uint32_t live_insert(uint64_t block, struct agent_site *site, uint64_t weight)
{
    uint64_t key = key_of(block);
    uint64_t entry = key | (uint64_t)(site - agent_data.site) << WEIGHT_BITS |
                     (uint64_t)(63 - __builtin_clzll(weight | 1));
    site->allocated += weight_of(entry);
    // Taking the emptier of two buckets keeps both from filling up until the whole table does.
    uint32_t first[CHOICES] = {first_slot(key, 0), first_slot(key, 1)};
    unsigned emptier = occupancy(first[0]) > 2 && occupancy(first[1]) < occupancy(first[0]);
    for (unsigned probe = 0; probe < CHOICES * AGENT_BUCKET_SLOTS; probe++) {
        uint32_t slot = first[emptier ^ probe / AGENT_BUCKET_SLOTS] + probe % AGENT_BUCKET_SLOTS;
        uint64_t empty = 0;
        if (!LOAD(agent_data.slot[slot]) && SWAP_IF(agent_data.slot[slot], &empty, entry)) {
            adjust_filter(block, 1);
            ADD(agent_data.counters.live, 1);
            return slot;
        }
    }
    return AGENT_NO_SLOT;
}

void live_publish(uint32_t slot)
{
    if (slot != AGENT_NO_SLOT)
        __atomic_fetch_or(&agent_data.live_bits[slot / 64], UINT64_C(1) << slot % 64,
                          __ATOMIC_RELEASE);
}

struct live_claim live_claim(uint64_t block)
{
    uint64_t key = key_of(block);
    for (unsigned choice = 0; choice < CHOICES && key && LOAD(*filter_of(block)); choice++) {
        uint32_t first = first_slot(key, choice);
#pragma GCC unroll 8
        for (uint32_t slot = first; slot < first + AGENT_BUCKET_SLOTS; slot++) {
            uint64_t entry = LOAD(agent_data.slot[slot]);
            if ((entry ^ key) >> ORIGIN_BITS == 0 &&
                SWAP_IF(agent_data.slot[slot], &entry, CLAIMED))
                return (struct live_claim){slot, entry};
        }
    }
    return (struct live_claim){AGENT_NO_SLOT};
}

void live_restore(struct live_claim claim)
{
    uint64_t claimed = CLAIMED;
    SWAP_IF(agent_data.slot[claim.slot], &claimed, claim.entry);
}

void live_release(struct live_claim claim)
{
    // The data may have been wiped since the claim.
    if (claim.slot == AGENT_NO_SLOT || LOAD(agent_data.slot[claim.slot]) != CLAIMED)
        return;
    __atomic_fetch_and(&agent_data.live_bits[claim.slot / 64], ~(UINT64_C(1) << claim.slot % 64),
                       __ATOMIC_RELAXED);
    __atomic_store_n(&agent_data.slot[claim.slot], 0, __ATOMIC_RELEASE);
    adjust_filter(claim.entry >> ORIGIN_BITS << ALIGNMENT_BITS, -1);
    ADD(agent_data.counters.live, -1);
    agent_data.site[claim.entry >> WEIGHT_BITS & ((1 << AGENT_SITE_BITS) - 1)].freed +=
        weight_of(claim.entry);
}
