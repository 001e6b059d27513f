#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/** Keeps an activity within a share of the time that passes. */
struct budget {
    double share;
    int64_t memory;  // Time left unused longer ago than this is forfeited.
    int64_t free_at; // When the activity may next happen.
};

static inline bool budget_allows(const struct budget *budget, int64_t now)
{
    return now >= budget->free_at;
}

static inline void budget_spend(struct budget *budget, int64_t now, int64_t cost)
{
    budget->free_at =
        MAX(budget->free_at, now - budget->memory) + (int64_t)((double)cost / budget->share);
}
