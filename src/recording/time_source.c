#include "base/clock.h"
#include "recording/launch.h"
#include "recording/source.h"
#include "recording/tally.h"
#include "recording/time_summary.h"
#include "target/descendants.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

// Waking the worker costs more than unwinding a sample, so samples wait for one another. After
// the target's code has changed they do not, since it may soon change again.
#define BATCH_INTERVAL (50 * MILLISECOND)
#define EAGER_TIME (100 * MILLISECOND)

#define LONGEST_FLUSH (2 * SECOND)

struct time_source {
    struct source source;
    struct recording_options options;
    struct process *process;
    int64_t children_cpu_at_start;
    struct capture *capture;
    GThread *worker;
    int ended_fd;
    _Atomic uint64_t sample_count;

    GMutex lock; // Over all that follows.
    GCond flushed;
    struct collector *collector;
    struct tally *tally;
    struct capture_stats stats;
    uint64_t flushes;
    bool ended;
};

static struct time_source *time_source(struct source *source)
{
    return (struct time_source *)source;
}

static void apply(struct time_source *self, const struct event *event)
{
    tally_apply(self->tally, event);
    self->sample_count += event->count;
    if (event->kind == EVENT_FLUSHED || event->kind == EVENT_ENDED) {
        self->stats = event->stats;
        self->flushes++;
        self->ended = event->kind == EVENT_ENDED;
        g_cond_signal(&self->flushed);
    }
}

static void *run_worker(void *data)
{
    struct time_source *self = data;
    int64_t eager_until = 0;
    for (bool ended = false; !ended;) {
        int64_t now = clock_now();
        GQueue batch = event_queue_take(capture_events(self->capture), now + BATCH_INTERVAL,
                                        now < eager_until);
        g_mutex_lock(&self->lock);
        collector_begin_batch(self->collector);
        for (struct event *event; (event = g_queue_pop_head(&batch)); event_free(event)) {
            if (!self->ended)
                apply(self, event);
        }
        if (collector_saw_change(self->collector))
            eager_until = clock_now() + EAGER_TIME;
        ended = self->ended;
        g_mutex_unlock(&self->lock);
    }
    eventfd_write(self->ended_fd, 1);
    return NULL;
}

static void suspend(struct source *source)
{
    capture_suspend(time_source(source)->capture);
}

static void resume(struct source *source)
{
    capture_resume(time_source(source)->capture);
}

static bool stop(struct source *source, struct error *err G_GNUC_UNUSED)
{
    struct time_source *self = time_source(source);
    capture_stop(self->capture);
    g_clear_pointer(&self->worker, g_thread_join);
    return true;
}

static struct profile *snapshot(struct source *source, enum snapshot_window window)
{
    struct time_source *self = time_source(source);
    g_mutex_lock(&self->lock);
    uint64_t flushes = self->flushes;
    capture_request_flush(self->capture);
    // What a late flush settles goes into the next snapshot.
    int64_t deadline = (clock_now() + LONGEST_FLUSH) / MICROSECOND;
    while (!self->ended && self->flushes == flushes &&
           g_cond_wait_until(&self->flushed, &self->lock, deadline)) {
    }
    struct profile *profile = tally_snapshot(self->tally, window);
    g_mutex_unlock(&self->lock);
    return profile;
}

static uint64_t sample_count(struct source *source)
{
    return time_source(source)->sample_count;
}

static void summarize(struct source *source, const struct profile *last,
                      struct symbolizer *symbolizer G_GNUC_UNUSED, struct summary *summary)
{
    struct time_source *self = time_source(source);
    g_mutex_lock(&self->lock);
    struct capture_stats stats = self->stats;
    bool was_idle = self->ended && self->sample_count == 0 &&
                    2 * profile_total(last, VALUE_TIME) < last->period;
    g_mutex_unlock(&self->lock);
    time_summary_add(summary, &self->options, &stats);
    if (was_idle && last->kind == PROFILE_CPU)
        time_summary_warn_idle(self->process, &self->options, self->children_cpu_at_start);
}

static void destroy(struct source *source)
{
    struct time_source *self = time_source(source);
    tally_destroy(self->tally);
    collector_destroy(self->collector);
    capture_destroy(self->capture);
    process_unref(self->process);
    g_free(self);
}

struct source *time_source_start(struct process *process, const struct recording_options *options,
                                 int ended_fd, struct error *err)
{
    // Until `exec` the child is a copy of us, and tracing it then could cost it its privilege.
    if (options->launch) {
        launch_release(options->launch);
        if (!launch_await_exec(options->launch, err))
            return NULL;
    }
    struct capture_options capturing = {
        .wall = options->mode == PROFILE_WALL,
        .rate = options->rate,
        .max_overhead = options->max_overhead,
        .duration = options->duration,
        .subprocesses = options->subprocesses,
        .launched = options->launch != NULL,
    };
    struct profile *profile = profile_create(options->mode);
    profile->period = llround(SECOND / options->rate);
    SCOPED(collector_guard) struct collector *collector = collector_create(profile);
    // A library that was seen before a sample is known to be the one in it. A launched command
    // has loaded none yet.
    if (!options->launch)
        collector_space(collector, process);
    int64_t began_at = clock_now();
    struct capture *capture = capture_start(process, &capturing, err);
    if (!capture)
        return NULL;

    struct time_source *self = g_new(struct time_source, 1);
    *self = (struct time_source){
        .source = {suspend, resume, stop, snapshot, sample_count, summarize, destroy, began_at},
        .options = *options,
        .process = process_ref(process),
        .children_cpu_at_start = descendants_reaped_cpu(process),
        .capture = capture,
        .ended_fd = ended_fd,
        .collector = g_steal_pointer(&collector),
    };
    self->tally = tally_create(capture, self->collector);
    self->worker = g_thread_new("unwind", run_worker, self);
    return &self->source;
}
