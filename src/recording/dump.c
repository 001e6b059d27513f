#include "recording/dump.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "recording/blindness.h"
#include "recording/collector.h"
#include "target/open_file.h"

#include <errno.h>

// For threads that cannot be read, or that wait long for a CPU.
#define PATIENCE (3 * SECOND)

struct dumping {
    struct capture *capture;
    struct collector *collector;
    GHashTable *threads;  // Of struct dumped_thread, by id.
    GHashTable *retaking; // The ids of threads whose stacks are being mended.
    bool covered, ended;
};

static struct dumped_thread *thread_of(struct dumping *dumping, const struct event *event)
{
    struct dumped_thread *thread =
        g_hash_table_lookup(dumping->threads, GINT_TO_POINTER(event->thread->tid));
    if (!thread) {
        thread = g_new0(struct dumped_thread, 1);
        g_hash_table_insert(dumping->threads, GINT_TO_POINTER(event->thread->tid), thread);
    }
    *thread = (struct dumped_thread){process_pid(event->process), event->thread->tid,
                                     event->process_name, event->thread_name};
    return thread;
}

static void add_sample(struct dumping *dumping, const struct event *event)
{
    struct unwound unwound = collector_unwind(dumping->collector, event->process, &event->copy);
    struct dumped_thread *thread = thread_of(dumping, event);
    thread->was_read = true;
    thread->activity = event->activity;
    thread->stack = collector_add(dumping->collector, event->process, &unwound).stack;
    int fd;
    g_autofree char *file = syscall_descriptor(&event->activity.call, &fd)
                                ? open_file_name(event->process, thread->tid, fd)
                                : NULL;
    thread->file = file ? profile_intern(collector_profile(dumping->collector), file) : NULL;
    if (capture_learn(dumping->capture, event, unwound.end, unwound.stack_top))
        g_hash_table_add(dumping->retaking, GINT_TO_POINTER(thread->tid));
}

static void apply(struct dumping *dumping, const struct event *event)
{
    void *tid = event->thread ? GINT_TO_POINTER(event->thread->tid) : NULL;
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_THREAD_ENDED)
        g_hash_table_remove(dumping->retaking, tid);
    if (event->kind == EVENT_SAMPLE && event->thread)
        add_sample(dumping, event);
    if (event->kind == EVENT_UNSAMPLED && event->thread && !dumping->covered &&
        !g_hash_table_contains(dumping->threads, tid))
        thread_of(dumping, event);
    dumping->covered |= event->kind == EVENT_COVERED;
    dumping->ended |= event->kind == EVENT_ENDED;
}

static void gather(struct dumping *dumping)
{
    int64_t deadline = clock_now() + PATIENCE + SECOND;
    while (!dumping->ended) {
        GQueue batch = event_queue_take(capture_events(dumping->capture), deadline, false);
        collector_begin_batch(dumping->collector);
        for (struct event *event; (event = g_queue_pop_head(&batch)); event_free(event))
            apply(dumping, event);
        bool is_complete = dumping->covered && g_hash_table_size(dumping->retaking) == 0;
        if (is_complete || dumping->ended || clock_now() >= deadline)
            capture_stop(dumping->capture);
    }
}

static int compare_threads(const void *left, const void *right)
{
    const struct dumped_thread *a = left, *b = right;
    return a->pid != b->pid ? a->pid - b->pid : a->tid - b->tid;
}

static GArray *list_threads(GHashTable *by_id)
{
    GArray *threads = g_array_new(false, false, sizeof(struct dumped_thread));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, by_id);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
        g_array_append_vals(threads, thread, 1);
    g_array_sort(threads, compare_threads);
    return threads;
}

bool dump_take(pid_t pid, bool subprocesses, const struct symbolizer_options *naming,
               struct thread_dump *dump, struct error *err)
{
    SCOPED(process_guard) struct process *process = process_open(pid, err);
    if (!process)
        return false;
    SCOPED(collector_guard) struct collector *collector =
        collector_create(profile_create(PROFILE_WALL));
    collector_space(collector, process);
    struct capture_options options = {.wall = true,
                                      .once = true,
                                      .rate = 2000,
                                      .max_overhead = 0.5,
                                      .duration = PATIENCE,
                                      .subprocesses = subprocesses};
    SCOPED(capture_guard) struct capture *capture = capture_start(process, &options, err);
    if (!capture)
        return false;
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) retaking = g_hash_table_new(NULL, NULL);
    gather(&(struct dumping){capture, collector, threads, retaking});
    if (g_hash_table_size(threads) == 0)
        return fail(err, ESRCH, NULL, "process %d ended before it could be read", pid);

    *dump = (struct thread_dump){collector_renew(collector), list_threads(threads)};
    SCOPED(symbolizer_guard) struct symbolizer *symbolizer = symbolizer_create(naming);
    symbolizer_name(symbolizer, dump->stacks);
    blindness_warn_of_dump(dump);
    return true;
}
