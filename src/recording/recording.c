#include "recording/recording.h"

#include "analysis/timeline.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/quantity.h"
#include "profile/import.h"
#include "recording/coverage.h"
#include "recording/source.h"
#include "recording/throttling.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>

struct recording {
    struct recording_options options;
    struct process *process;
    struct source *source;
    struct symbolizer *symbolizer;
    int ended_fd;
    char *id;

    int64_t epoch_offset; // Added to the monotonic clock, it gives the date.
    int64_t began_at, window_began_at;
    int64_t stopped_at; // Or NEVER.
    struct coverage earlier_windows, last_window;
    struct throttling throttling;
};

struct recording_options recording_default_options(void)
{
    return (struct recording_options){
        .mode = PROFILE_CPU, .rate = 99, .max_overhead = 0.05, .duration = NEVER};
}

static struct source *start_source(struct recording *recording, struct error *err)
{
    if (recording->options.mode == PROFILE_HEAP)
        return heap_source_start(recording->process, &recording->options, recording->ended_fd, err);
    return time_source_start(recording->process, &recording->options, recording->ended_fd, err);
}

struct recording *recording_start(const struct recording_options *options, struct error *err)
{
    SCOPED(recording_guard) struct recording *recording = g_new0(struct recording, 1);
    recording->options = *options;
    recording->stopped_at = NEVER;
    recording->ended_fd = eventfd(0, EFD_CLOEXEC);
    if (recording->ended_fd < 0) {
        fail(err, errno, NULL, "cannot create an eventfd");
        return NULL;
    }
    recording->process = process_open(options->pid, err);
    recording->source = recording->process ? start_source(recording, err) : NULL;
    if (!recording->source)
        return NULL;
    recording->began_at = recording->window_began_at =
        recording->source->began_at ? recording->source->began_at : clock_now();
    recording->epoch_offset = clock_read(CLOCK_REALTIME) - clock_now();
    throttling_begin(&recording->throttling, recording->process);
    recording->id = g_uuid_string_random();
    recording->symbolizer = symbolizer_create(&options->naming);
    return g_steal_pointer(&recording);
}

int recording_ended_fd(const struct recording *recording)
{
    return recording->ended_fd;
}

void recording_suspend(struct recording *recording)
{
    if (recording->stopped_at == NEVER)
        recording->source->suspend(recording->source);
}

void recording_resume(struct recording *recording)
{
    if (recording->stopped_at == NEVER)
        recording->source->resume(recording->source);
}

bool recording_stop(struct recording *recording, struct error *err)
{
    if (recording->stopped_at != NEVER)
        return true;
    recording->stopped_at = clock_now();
    throttling_end(&recording->throttling);
    return recording->source->stop(recording->source, err);
}

static int64_t elapsed(const struct recording *recording)
{
    int64_t now = clock_now();
    return MIN(MIN(now, recording->stopped_at) - recording->began_at, recording->options.duration);
}

/** Returns a copy of `unlabelled` in which every sample also has `pairs`. */
static struct profile *add_labels(const struct profile *unlabelled, char **pairs)
{
    struct profile *profile = profile_create_like(unlabelled);
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(profile, unlabelled);
    g_autoptr(GArray) labels = g_array_new(false, false, sizeof(struct profile_label));
    for (; *pairs; pairs++) {
        g_auto(GStrv) parts = g_strsplit(*pairs, "=", 2);
        struct profile_label label = {profile_intern(profile, parts[0]),
                                      profile_intern(profile, parts[1])};
        g_array_append_val(labels, label);
    }
    unsigned added = labels->len;
    for (uint32_t id = 0; id < unlabelled->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(unlabelled, id);
        const struct profile_labels *own = profile_labels_at(unlabelled, sample->labels);
        g_array_append_vals(g_array_set_size(labels, added), own->label, own->count);
        uint32_t all = profile_add_labels(profile, (const void *)labels->data, labels->len);
        profile_add_sample(profile, profile_import_stack(import, sample->stack), all,
                           sample->value);
    }
    return profile;
}

struct profile *recording_snapshot(struct recording *recording, enum snapshot_window window)
{
    struct profile *profile = recording->source->snapshot(recording->source, window);
    int64_t window_ended_at = recording->began_at + elapsed(recording);
    profile->start_time = recording->window_began_at + recording->epoch_offset;
    profile->duration = window_ended_at - recording->window_began_at;
    profile->recording_id = profile_intern(profile, recording->id);
    profile->spans_processes = recording->options.subprocesses;
    symbolizer_name(recording->symbolizer, profile);
    timeline_name_stacks(profile);
    if (recording->options.labels) {
        SCOPED(profile_guard) struct profile *unlabelled = profile;
        profile = add_labels(unlabelled, recording->options.labels);
    }

    recording->last_window = recording->earlier_windows;
    coverage_add(&recording->last_window, profile);
    if (window == SNAPSHOT_RESTART && profile->kind != PROFILE_HEAP) {
        recording->earlier_windows = recording->last_window;
        recording->window_began_at = window_ended_at;
    }
    return profile;
}

uint64_t recording_sample_count(struct recording *recording)
{
    return recording->source->sample_count(recording->source);
}

static void add_own_cost(struct summary *summary)
{
    // getrusage would also count the memory of the program that `exec` replaced with us.
    g_autofree char *status = procfs_read(AT_FDCWD, "/proc/self/status", NULL);
    int64_t memory = status ? 1024 * procfs_number(status, "VmHWM", 10, 0) : 0;
    int64_t cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    summary_add_figure(summary, "sampler_cpu_seconds", (double)cpu / SECOND);
    summary_add_figure(summary, "sampler_peak_bytes", (double)memory);
    summary_add_line(summary, "own cost: %s of CPU, %s of memory", quantity_time(cpu).text,
                     quantity_bytes(memory).text);
}

struct summary *recording_summarize(struct recording *recording, const struct profile *last)
{
    struct summary *summary = summary_create();
    uint64_t samples = recording_sample_count(recording);
    summary_add_figure(summary, "pid", recording->options.pid);
    summary_add_figure(summary, "samples", (double)samples);
    summary_add_figure(summary, "seconds", (double)elapsed(recording) / SECOND);
    summary_add_line(summary, "%" PRIu64 " samples of process %d in %s", samples,
                     recording->options.pid, quantity_time(elapsed(recording)).text);
    recording->source->summarize(recording->source, last, recording->symbolizer, summary);
    coverage_summarize(&recording->last_window, last->kind, summary);
    throttling_summarize(&recording->throttling, summary);
    add_own_cost(summary);
    return summary;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->source) {
        G_GNUC_UNUSED bool was_clean = recording_stop(recording, NULL);
        recording->source->destroy(recording->source);
    }
    throttling_end(&recording->throttling);
    symbolizer_destroy(recording->symbolizer);
    process_unref(recording->process);
    descriptor_close(&recording->ended_fd);
    g_free(recording->id);
    g_free(recording);
}
