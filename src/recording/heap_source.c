#include "base/warning.h"
#include "recording/heap_roster.h"
#include "recording/heap_summary.h"
#include "recording/launch.h"
#include "recording/source.h"

#include <errno.h>
#include <sys/eventfd.h>

#define IDLE_REST (5 * MILLISECOND)
#define SETTLE_INTERVAL (100 * MILLISECOND)
#define BUSY_FILL 0.1 // Of a ring. Beyond it, the next read follows at once.

struct heap_source {
    struct source source;
    struct recording_options options;
    struct process *process;
    struct follower *follower;
    GThread *worker;
    int ended_fd;
    _Atomic uint64_t sample_count;
    _Atomic bool stopping;

    struct heap_roster roster; // Its lock covers what follows.
    int64_t exec_seen_at;      // Or 0, once the new program is attached to.
    bool left_cleanly;
    struct error error;
};

static struct heap_source *heap_source(struct source *source)
{
    return (struct heap_source *)source;
}

/** Returns false if the profile cannot go on in the program that the process has become. */
static bool follow_exec(struct heap_source *self)
{
    pid_t pid = process_pid(self->process);
    if (!self->exec_seen_at) {
        self->exec_seen_at = clock_now();
        warning_add("process %d has become another program, and what it had in use is gone", pid);
    }
    if (clock_now() < self->exec_seen_at + HEAP_TIME_TO_LOAD)
        return true;
    self->exec_seen_at = 0;
    struct error err = {.errnum = ESRCH};
    SCOPED(process_guard) struct process *renewed = process_open(pid, &err);
    // While the old one lives, its PID is nobody else's.
    if (renewed && process_is_alive(self->process) &&
        heap_roster_attach(&self->roster, renewed, &err))
        return true;
    if (err.errnum != ESRCH)
        warning_add("the profile ends at the `exec`: %s\n%s", err.cause, err.remedy);
    return false;
}

static bool root_has_ended(struct heap_source *self)
{
    const struct heap_subject *root = heap_roster_find(&self->roster, process_pid(self->process));
    if (root && !root->is_spoilt)
        return false;
    if (self->options.launch)
        return !process_is_alive(self->process);
    return root || process_is_ending(self->process) || !follow_exec(self);
}

/** By how much the rests are longer, since each process costs a read whether it allocates or not.
 */
static int64_t crowding(const struct heap_roster *roster)
{
    return CLAMP(roster->subjects->len / 8, 1, 8);
}

static void read_until_end(struct heap_source *self)
{
    int64_t now = clock_now(), settle_at = now;
    int64_t end = self->options.duration == NEVER ? NEVER : now + self->options.duration;
    for (bool ended = false; !ended && !self->stopping && now < end; now = clock_now()) {
        g_mutex_lock(&self->roster.lock);
        double fill = heap_roster_read(&self->roster, now >= settle_at);
        if (now >= settle_at) {
            heap_books_note_growth(&self->roster.books, now);
            if (self->options.subprocesses && !self->options.launch)
                heap_roster_attach_descendants(&self->roster, self->process);
            settle_at = clock_now() + crowding(&self->roster) * SETTLE_INTERVAL;
        }
        ended = root_has_ended(self);
        int64_t rest = MIN(crowding(&self->roster) * IDLE_REST, end - now);
        self->sample_count = heap_roster_samples(&self->roster);
        g_mutex_unlock(&self->roster.lock);
        // Even the shortest rest lets others have the lock.
        if (!ended)
            g_usleep(fill > BUSY_FILL ? 1 : (gulong)(rest / MICROSECOND));
    }
}

static void *run_worker(void *data)
{
    struct heap_source *self = data;
    read_until_end(self);
    follower_stop(self->follower);
    g_mutex_lock(&self->roster.lock);
    self->left_cleanly = heap_roster_detach(&self->roster, &self->error);
    if (self->roster.findings->len == 0 && self->roster.refusal.cause[0]) {
        self->error = self->roster.refusal;
        self->left_cleanly = false;
    }
    self->sample_count = heap_roster_samples(&self->roster);
    g_mutex_unlock(&self->roster.lock);
    eventfd_write(self->ended_fd, 1);
    return NULL;
}

/** Threads are held only under the lock. */
static void suspend(struct source *source)
{
    g_mutex_lock(&heap_source(source)->roster.lock);
}

static void resume(struct source *source)
{
    g_mutex_unlock(&heap_source(source)->roster.lock);
}

static bool stop(struct source *source, struct error *err)
{
    struct heap_source *self = heap_source(source);
    self->stopping = true;
    g_clear_pointer(&self->worker, g_thread_join);
    if (err && !self->left_cleanly)
        *err = self->error;
    return self->left_cleanly;
}

static struct profile *snapshot(struct source *source, enum snapshot_window window G_GNUC_UNUSED)
{
    struct heap_source *self = heap_source(source);
    g_mutex_lock(&self->roster.lock);
    heap_roster_read(&self->roster, true);
    struct profile *profile = heap_books_snapshot(&self->roster.books);
    g_mutex_unlock(&self->roster.lock);
    // The values are scaled already, and each site has an interval of its own.
    profile->period = MAX(self->options.sample_bytes, 1);
    return profile;
}

static uint64_t sample_count(struct source *source)
{
    return heap_source(source)->sample_count;
}

static void summarize(struct source *source, const struct profile *last G_GNUC_UNUSED,
                      struct symbolizer *symbolizer, struct summary *summary)
{
    struct heap_roster *roster = &heap_source(source)->roster;
    g_mutex_lock(&roster->lock);
    heap_summary_add(summary, roster, symbolizer);
    g_mutex_unlock(&roster->lock);
}

static void destroy(struct source *source)
{
    struct heap_source *self = heap_source(source);
    heap_roster_clear(&self->roster);
    process_unref(self->process);
    g_free(self);
}

static bool follow_launch(struct heap_source *self, struct error *err)
{
    struct follower_events events = heap_roster_events(&self->roster);
    self->follower = follower_start(process_pid(self->process), &events, err);
    if (!self->follower)
        return false;
    launch_release(self->options.launch);
    if (launch_await_exec(self->options.launch, err))
        return true;
    follower_stop(self->follower);
    return false;
}

struct source *heap_source_start(struct process *process, const struct recording_options *options,
                                 int ended_fd, struct error *err)
{
    struct heap_source *self = g_new(struct heap_source, 1);
    *self = (struct heap_source){
        .source = {suspend, resume, stop, snapshot, sample_count, summarize, destroy},
        .options = *options,
        .process = process_ref(process),
        .ended_fd = ended_fd,
    };
    heap_roster_init(&self->roster, &(struct heap_options){(uint64_t)options->sample_bytes,
                                                           options->trust_seccomp});
    if (options->launch ? !follow_launch(self, err)
                        : !heap_roster_attach(&self->roster, process, err)) {
        destroy(&self->source);
        return NULL;
    }
    self->worker = g_thread_new("heap", run_worker, self);
    return &self->source;
}
