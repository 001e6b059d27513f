#include "recording/slices.h"

#include "profile/import.h"

static void add_samples(struct profile *sum, const struct profile *profile, int64_t sign)
{
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(sum, profile);
    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        int64_t values[PROFILE_MAX_VALUES] = {0};
        bool counts = false;
        for (unsigned value = 0; value < profile->value_count; value++) {
            values[value] = sign * sample->value[value];
            counts |= values[value] != 0;
        }
        if (counts)
            profile_add_sample(sum, profile_import_stack(import, sample->stack),
                               profile_import_labels(import, sample->labels), values);
    }
}

void slice_add(struct profile **sum, const struct profile *slice)
{
    if (*sum) {
        (*sum)->duration += slice->duration;
    } else {
        *sum = profile_create_like(slice);
        // With its id, a change of the heap would pass for a snapshot of the recording.
        if (slice->kind == PROFILE_HEAP)
            (*sum)->recording_id = profile_intern(*sum, "");
        g_array_set_size((*sum)->timeline, 0);
    }
    add_samples(*sum, slice, 1);
}

struct profile *slice_take(struct recording *recording, struct profile **latest)
{
    SCOPED(profile_guard) struct profile *earlier = *latest;
    *latest = recording_snapshot(recording, SNAPSHOT_RESTART);
    struct profile *slice = NULL;
    slice_add(&slice, *latest);
    if (earlier && earlier->kind == PROFILE_HEAP) {
        add_samples(slice, earlier, -1);
        slice->start_time += earlier->duration;
        slice->duration -= earlier->duration;
    }
    return slice;
}
