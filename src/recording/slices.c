#include "recording/slices.h"

#include "profile/import.h"
#include "profile/table.h"

/** What a sample is known by from one snapshot to the next. */
struct site {
    uint32_t stack, labels;
};

static struct site import_site(struct profile_import *import, struct profile *into,
                               const struct profile_sample *sample)
{
    uint32_t labels = profile_import_labels(import, sample->labels);
    return (struct site){profile_import_stack(import, sample->stack),
                         profile_reduce_labels(into, labels, LABEL_ONE_IN)};
}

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
        if (counts) {
            struct site site = import_site(import, sum, sample);
            profile_add_sample(sum, site.stack, site.labels, values);
        }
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

/** Returns the whole label set in `into` of each site of `latest`. */
static struct table *label_sites(struct profile *into, const struct profile *latest)
{
    struct table *sites = table_create();
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(into, latest);
    for (uint32_t id = 0; id < latest->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(latest, id);
        struct site site = import_site(import, into, sample);
        uint32_t *labels = table_add(sites, &site, sizeof site, sizeof *labels).fresh;
        if (labels)
            *labels = profile_import_labels(import, sample->labels);
    }
    return sites;
}

void slice_finish(struct profile **sum, const struct profile *latest)
{
    if (latest->kind != PROFILE_HEAP)
        return;
    SCOPED(profile_guard) struct profile *bare = *sum;
    *sum = profile_create_like(bare);
    SCOPED(table_guard) struct table *sites = label_sites(*sum, latest);
    SCOPED(profile_import_guard) struct profile_import *import = profile_import_create(*sum, bare);
    for (uint32_t id = 0; id < bare->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(bare, id);
        struct site site = import_site(import, *sum, sample);
        struct table_row row = table_add(sites, &site, sizeof site, sizeof site.labels);
        const uint32_t *labels = row.fresh ? &site.labels : table_entries(sites)->pdata[row.id];
        profile_add_sample(*sum, site.stack, *labels, sample->value);
    }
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
