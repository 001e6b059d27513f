#include "heap/pace.h"

#include "base/clock.h"
#include "target/maps.h"

#include <glib.h>
#include <string.h>

#define WINDOW (100 * MILLISECOND)

enum {
    RECORDS_PER_SECOND = 5000,
    BYTES_PER_SECOND = 16 << 20,
    LARGEST_SCALE = AGENT_UNIT_SCALE << 14,
    STACK_GROWTH = 64 << 20, // The kernel maps nothing within 128 MiB of the stack's top.
    STAT_STACK_FIELD = 28,
};

struct pace pace_begin(bool may_call_kernel)
{
    int64_t now = clock_now();
    return (struct pace){
        {.churn_scale = AGENT_UNIT_SCALE, .may_call_kernel = may_call_kernel}, now, now};
}

bool pace_update(struct pace *pace, int64_t now, uint64_t records, uint64_t bytes)
{
    pace->records += records;
    pace->bytes += bytes;
    if (now - pace->window_began_at < WINDOW)
        return records > 0;
    double seconds = (double)(now - pace->window_began_at) / SECOND;
    double excess =
        MAX((double)pace->records / RECORDS_PER_SECOND, (double)pace->bytes / BYTES_PER_SECOND) /
        seconds;
    double scale = pace->shared.churn_scale * CLAMP(excess, 0.75, 1.5);
    pace->shared.churn_scale = (uint32_t)CLAMP(scale, AGENT_UNIT_SCALE, LARGEST_SCALE);
    pace->shared.second = (uint32_t)((now - pace->began_at) / SECOND);
    pace->shared.heartbeat++;
    pace->window_began_at = now;
    pace->records = pace->bytes = 0;
    return true;
}

/** Where the first frame began. Above it are only the arguments and the environment. */
static uint64_t stack_start(struct process *process)
{
    g_autofree char *stat = process_read_file(process, "stat", NULL);
    char *cursor = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; cursor && field < STAT_STACK_FIELD; field++)
        cursor = strchr(cursor + 1, ' ');
    return cursor ? g_ascii_strtoull(cursor, NULL, 10) : 0;
}

void pace_find_main_stack(struct process *process, struct agent_settings *settings)
{
    SCOPED(maps_guard) struct maps *maps = maps_read(process);
    uint64_t start = stack_start(process);
    const struct mapping *stack = maps ? maps_find(maps, start) : NULL;
    if (!stack || stack == maps->mapping || strcmp(stack->path, "[stack]") != 0)
        return;
    settings->main_stack_low = MIN(stack->start, MAX(stack[-1].end, stack->end - STACK_GROWTH));
    settings->main_stack_top = MIN(start + 2 * sizeof(uint64_t), stack->end);
}
