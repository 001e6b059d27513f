#include "capture/pauses.h"

#include <glib.h>
#include <math.h>

void pauses_add(struct pauses *pauses, int64_t pause)
{
    int bucket = (int)(log2((double)MAX(pause, 1)) * PAUSE_STEPS_PER_DOUBLING);
    pauses->bucket[MIN(bucket, PAUSE_BUCKETS - 1)]++;
    pauses->count++;
    pauses->total += pause;
    pauses->longest = MAX(pauses->longest, pause);
}

int64_t pauses_quantile(const struct pauses *pauses, double share)
{
    uint64_t seen = 0;
    for (int bucket = 0; bucket < PAUSE_BUCKETS; bucket++) {
        seen += pauses->bucket[bucket];
        if (seen > 0 && (double)seen >= share * (double)pauses->count)
            return MIN(llround(exp2((bucket + 0.5) / PAUSE_STEPS_PER_DOUBLING)), pauses->longest);
    }
    return 0;
}
