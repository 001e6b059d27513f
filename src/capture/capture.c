#include "capture/capture.h"

#include "base/clock.h"
#include "base/scheduling.h"
#include "base/warning.h"
#include "capture/family.h"
#include "capture/roster.h"
#include "capture/round.h"
#include "capture/stop.h"
#include "target/access.h"

#include <pthread.h>
#include <stdatomic.h>

// The most of one CPU that the tracing thread takes, and that goes to finding threads.
static const double OWN_SHARE = 0.25, SEARCH_SHARE = 0.03;

static const double OFTEN = 1.0 / 3;

#define BUDGET_MEMORY SECOND
#define REVIEW_INTERVAL SECOND
#define ANSWER_TIME (20 * MILLISECOND) // How long a request may wait while we await a stop.
#define GAP (500 * MILLISECOND)        // A tick this late means that we were not running.
#define LONGEST_JOIN SECOND

enum request {
    REQUEST_FLUSH = 1,
    REQUEST_SUSPEND = 2,
    REQUEST_STOP = 4
};

struct capture {
    struct watch watch;
    struct budget own_time;
    int64_t reviewed_at;
    bool begun;

    pthread_t thread;
    bool thread_exists;
    atomic_bool ended;
    GMutex lock;
    GCond wake;
    atomic_uint requests;
    atomic_bool retakes_wanted;
};

static void report(struct capture *capture, enum event_kind kind)
{
    struct watch *watch = &capture->watch;
    struct event event = watch_event(watch, NULL, kind);
    event.stats = watch->stats;
    event.stats.ticks = watch->tick.number;
    event.stats.skipped_ticks = (uint64_t)(watch->ticker.slot + 1) - watch->tick.number;
    event.stats.elapsed = MIN(clock_now(), watch->ticker.end) - watch->ticker.start;
    event.stats.stops = watch->pause_times.count;
    event.stats.pause_total = watch->pause_times.total;
    event.stats.pause_median = pauses_quantile(&watch->pause_times, 0.5);
    event.stats.pause_99th = pauses_quantile(&watch->pause_times, 0.99);
    event.stats.pause_longest = watch->pause_times.longest;
    event_queue_push(watch->queue, &event, true);
}

/** Serves stops until `until`, or until there is a request. */
static void wait_until(struct capture *capture, int64_t until)
{
    for (int64_t now; !capture->requests && (now = clock_now()) < until;) {
        event_queue_offer(capture->watch.queue);
        if (tracer_pending(capture->watch.tracer) > 0) {
            stop_serve_until(&capture->watch, MIN(until, now + ANSWER_TIME));
            continue;
        }
        g_mutex_lock(&capture->lock);
        if (!capture->requests)
            g_cond_wait_until(&capture->wake, &capture->lock, until / MICROSECOND + 1);
        g_mutex_unlock(&capture->lock);
    }
}

static void take_tick(struct capture *capture, int64_t now)
{
    struct watch *watch = &capture->watch;
    watch->tick = ticker_advance(&watch->ticker, &watch->tick, now);
    round_sample(watch, atomic_exchange(&capture->retakes_wanted, false));
    if (now - capture->reviewed_at >= REVIEW_INTERVAL) {
        round_review(watch);
        capture->reviewed_at = now;
    }
}

/** Returns true when the capture is over, and false when it is only suspended. */
static bool run_ticks(struct capture *capture)
{
    struct watch *watch = &capture->watch;
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    while (!watch->root_gone) {
        wait_until(capture, MIN(watch->ticker.due_at, watch->ticker.end));
        int64_t now = clock_now();
        if (now - watch->ticker.due_at > GAP) {
            round_write_off_gap(watch, MIN(now, watch->ticker.end));
            watch->ticker.due_at = now;
        }
        unsigned requests = atomic_fetch_and(&capture->requests, ~(unsigned)REQUEST_FLUSH);
        if ((requests & REQUEST_STOP) || now >= watch->ticker.end)
            return true;
        if (requests & REQUEST_FLUSH) {
            round_flush(watch);
            report(capture, EVENT_FLUSHED);
        }
        if (requests & REQUEST_SUSPEND)
            return false;
        if (now < watch->ticker.due_at)
            continue;

        take_tick(capture, now);
        // We may also be halted during a tick. In wall mode, thousands of threads can take as long.
        if (!watch->options.wall && clock_now() - now > GAP)
            round_write_off_gap(watch, MIN(clock_now(), watch->ticker.end));
        if (watch_is_checkup(watch) && !watch->options.once) {
            int64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
            budget_spend(&capture->own_time, now, cpu - cpu_before);
            cpu_before = cpu;
        }
        int64_t earliest = MAX(round_earliest(watch), capture->own_time.free_at);
        ticker_keep_apart(&watch->ticker, watch->naps_on_our_cpu > OFTEN);
        ticker_choose(&watch->ticker, earliest);
    }
    return true;
}

static void forget_stop(struct watch *watch, struct watched_thread *thread)
{
    if (thread->awaited)
        tracer_abandon(watch->tracer, thread->probe.tid);
    thread->awaited = false;
}

static void *run_tracing_thread(void *data)
{
    struct capture *capture = data;
    struct watch *watch = &capture->watch;
    watch->stats.slice_granted = scheduling_ask_for_promptness();
    watch->tracer = tracer_create();
    if (!capture->begun) {
        capture->begun = true;
        family_begin(watch);
        ticker_choose(&watch->ticker, 0);
        if (watch->options.once)
            watch->ticker.due_at = clock_now();
    }

    bool is_over = run_ticks(capture);
    roster_visit(watch, forget_stop);
    if (is_over) {
        // The time since the last tick's slot goes to the last stacks.
        watch->tick.until = MAX(watch->tick.until, MIN(clock_now(), watch->ticker.end));
        round_flush(watch);
        family_tidy(watch, true);
    }
    g_clear_pointer(&watch->tracer, tracer_destroy);
    if (is_over && !atomic_exchange(&capture->ended, true))
        report(capture, EVENT_ENDED);
    return NULL;
}

static bool start_thread(struct capture *capture, struct error *err)
{
    int errnum = pthread_create(&capture->thread, NULL, run_tracing_thread, capture);
    capture->thread_exists = errnum == 0;
    return errnum == 0 ||
           fail(err, errnum, "raise the limit on processes (`ulimit -u`, or the container's)",
                "cannot start the tracing thread");
}

static void warn_of_missing_features(const struct watch *watch)
{
    if (!watch->features.schedstat)
        warning_add("this kernel has no /proc/PID/schedstat: CPU time is known to 10 ms only, that "
                    "of threads which end between samples is missed, and every thread costs a look "
                    "on each tick");
    if (!watch->features.sched)
        warning_add(
            "this kernel has no /proc/PID/sched: on a CPU that sampler shares, system calls "
            "get too large a share, and [running] can show as [runnable]");
    if (!watch->features.syscall && watch->options.wall)
        warning_add("this kernel has no /proc/PID/syscall: the stacks of sleeping threads show as "
                    "[truncated]");
}

struct capture *capture_start(struct process *process, const struct capture_options *options,
                              struct error *err)
{
    if (!access_check_can_trace(process_pid(process), err))
        return NULL;
    struct capture *capture = g_new0(struct capture, 1);
    struct timespec scheduler_tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &scheduler_tick);
    int64_t now = clock_now();
    capture->watch = (struct watch){
        .options = *options,
        .root = process_ref(process),
        .features = thread_detect_features(process),
        .queue = event_queue_create(),
        .tick = {.woke_at = now, .from = now, .until = now},

        .searching = {.share = SEARCH_SHARE, .memory = BUDGET_MEMORY},
        .processes = g_ptr_array_new(),
        .known_pids = g_hash_table_new(NULL, NULL),
    };
    capture->watch.ticker = (struct ticker){
        .start = now,
        .end = options->duration == NEVER ? NEVER : now + options->duration,
        .interval = SECOND / options->rate,
        .group = 1,
        .usual_group = options->wall ? 1 : (int64_t)CLAMP(options->rate / 10, 1, 16),
        .slot = -1,
        .usual_lateness = SECOND,
        .scheduler_tick = scheduler_tick.tv_nsec,
        .random = g_rand_new_with_seed((guint32)now),
    };
    capture->own_time = (struct budget){.share = OWN_SHARE, .memory = BUDGET_MEMORY};
    capture->reviewed_at = now;
    warn_of_missing_features(&capture->watch);
    if (!start_thread(capture, err))
        g_clear_pointer(&capture, capture_destroy);
    return capture;
}

struct event_queue *capture_events(struct capture *capture)
{
    return capture->watch.queue;
}

bool capture_learn(struct capture *capture, const struct event *sample, enum unwind_end end,
                   uint64_t stack_top)
{
    bool will_copy_more = stack_window_learn(sample, end, stack_top);
    // A running thread has moved on; its next sample will do better by itself.
    bool stays = sample->activity.kind >= ACTIVITY_SLEEP || capture->watch.options.once;
    if (!capture->watch.options.wall)
        return false;
    enum retake retake = will_copy_more && stays                             ? RETAKE_LARGER
                         : end == UNWIND_NEEDS_REGISTERS && sample->may_stop ? RETAKE_STOPPED
                                                                             : RETAKE_NONE;
    if (retake == RETAKE_NONE)
        return false;
    sample->thread->retake = retake;
    capture->retakes_wanted = true;
    return true;
}

static void request(struct capture *capture, enum request request)
{
    g_mutex_lock(&capture->lock);
    capture->requests |= request;
    g_cond_signal(&capture->wake);
    g_mutex_unlock(&capture->lock);
}

/** A target stuck in the kernel with its memory locked can hold the tracing thread for good. */
static bool join_thread(struct capture *capture)
{
    struct timespec deadline = clock_timespec(clock_now() + LONGEST_JOIN);
    if (capture->thread_exists &&
        pthread_clockjoin_np(capture->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        capture->thread_exists = false;
    return !capture->thread_exists;
}

void capture_request_flush(struct capture *capture)
{
    request(capture, REQUEST_FLUSH);
}

void capture_suspend(struct capture *capture)
{
    request(capture, REQUEST_SUSPEND);
    join_thread(capture);
}

void capture_resume(struct capture *capture)
{
    // A thread that was stuck at the suspension is about to end, and must do so first.
    while (!join_thread(capture) && !(capture->requests & REQUEST_STOP)) {
    }
    capture->requests &= ~(unsigned)REQUEST_SUSPEND;
    struct error err;
    if (!capture->thread_exists && !capture->ended && !start_thread(capture, &err))
        warning_add("sampling has ended early: %s\n%s", err.cause, err.remedy);
}

void capture_stop(struct capture *capture)
{
    request(capture, REQUEST_STOP);
    if (capture->requests & REQUEST_SUSPEND)
        capture_resume(capture);
    join_thread(capture);
    if (atomic_exchange(&capture->ended, true))
        return;
    warning_add("the last samples are not weighed by CPU time: the kernel held the tracing thread");
    event_queue_push(capture->watch.queue,
                     &(struct event){.kind = EVENT_ENDED, .process = capture->watch.root}, true);
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    // A stuck thread may yet return, and needs its state.
    if (capture->thread_exists && pthread_tryjoin_np(capture->thread, NULL) != 0)
        return;
    struct watch *watch = &capture->watch;
    event_queue_destroy(watch->queue);
    stack_buffer_clear(&watch->buffer);
    g_ptr_array_unref(watch->processes);
    g_hash_table_unref(watch->known_pids);
    process_unref(watch->root);
    g_rand_free(capture->watch.ticker.random);
    g_free(capture);
}
