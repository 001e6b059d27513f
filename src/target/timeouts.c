#include "target/timeouts.h"

#include "base/clock.h"
#include "base/warning.h"
#include "target/activity.h"
#include "target/inject_guard.h"
#include "target/premises.h"
#include "target/sleep_clock.h"
#include "target/timed_wait.h"
#include "target/wait_stub.h"

#define WORTH_MENDING MILLISECOND
#define WORTH_TELLING (10 * MILLISECOND)

struct sleeper {
    struct sleep_reading noted;
    bool is_noted, is_taken;
    struct timed_wait wait;
    int64_t began; // Of `wait.length`; 0 if unknown.

    // An attach stops a thread several times. Going by one deadline, it rounds only once.
    int64_t deadline; // Or 0.
    struct syscall left_in;
    int64_t sleeps_when_left;
};

struct timeouts {
    struct process *process;
    GHashTable *sleepers; // By thread id.
    struct sleep_clock *clock;
    struct maps *maps; // Shared by the threads of one stop.
    bool is_judged, may_ask_sockets;
    int64_t judged_filters;
};

struct timeouts *timeouts_create(struct process *process)
{
    struct timeouts *timeouts = g_new(struct timeouts, 1);
    *timeouts = (struct timeouts){process, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return timeouts;
}

void timeouts_destroy(struct timeouts *timeouts)
{
    if (!timeouts)
        return;
    g_hash_table_unref(timeouts->sleepers);
    sleep_clock_destroy(timeouts->clock);
    maps_destroy(timeouts->maps);
    g_free(timeouts);
}

static struct sleeper *find(const struct timeouts *timeouts, pid_t tid)
{
    return timeouts ? g_hash_table_lookup(timeouts->sleepers, GINT_TO_POINTER(tid)) : NULL;
}

static struct sleeper *provide(struct timeouts *timeouts, pid_t tid)
{
    if (!find(timeouts, tid))
        g_hash_table_insert(timeouts->sleepers, GINT_TO_POINTER(tid), g_new0(struct sleeper, 1));
    return find(timeouts, tid);
}

void timeouts_note(struct timeouts *timeouts, pid_t tid)
{
    if (!timeouts)
        return;
    if (!timeouts->clock)
        timeouts->clock = sleep_clock_create();
    struct sleeper *sleeper = provide(timeouts, tid);
    sleeper->noted = sleep_clock_read(timeouts->clock, timeouts->process, tid);
    sleeper->is_noted = true;
    g_clear_pointer(&timeouts->maps, maps_destroy);
}

/** Since we left it, the thread has at most gone back to sleep and stopped. */
static bool is_as_left(const struct sleeper *sleeper, int64_t sleeps)
{
    return sleeper->deadline && sleeps - sleeper->sleeps_when_left <= 2 &&
           memcmp(&sleeper->wait.call, &sleeper->left_in, sizeof sleeper->left_in) == 0;
}

static int64_t find_beginning(const struct sleeper *sleeper, int64_t sleeps, int64_t held_at)
{
    if (is_as_left(sleeper, sleeps))
        return sleeper->deadline - sleeper->wait.length;
    bool only_stopped = sleeper->is_noted && sleeps == sleeper->noted.sleeps + 1;
    return only_stopped ? sleeper->noted.since : held_at;
}

bool timeouts_take(struct timeouts *timeouts, const struct hold *hold, int64_t held_at)
{
    struct timed_wait wait;
    if (!timeouts || !timed_wait_find(hold, &wait))
        return false;
    struct sleeper *sleeper = provide(timeouts, hold->tid);
    sleeper->wait = wait;
    sleeper->began =
        wait.is_remainder
            ? held_at
            : find_beginning(sleeper, sleep_count(timeouts->process, hold->tid), held_at);
    sleeper->is_noted = false;
    return sleeper->is_taken = true;
}

static bool may_ask_sockets(struct timeouts *timeouts, const struct hold *hold)
{
    int64_t filters = premises_count_filters_of(timeouts->process, hold->tid);
    if (!timeouts->is_judged || filters > timeouts->judged_filters)
        timeouts->may_ask_sockets =
            inject_guard(timeouts->process, false, NULL) >= INJECT_SOCKET_WAITS;
    timeouts->is_judged = true;
    timeouts->judged_filters = filters;
    return timeouts->may_ask_sockets;
}

static bool mend(struct timeouts *timeouts, struct hold *hold, struct sleeper *sleeper)
{
    struct timed_wait *wait = &sleeper->wait;
    if (!timeouts->maps)
        timeouts->maps = maps_read(timeouts->process);
    if (!timeouts->maps || (!wait->length && !(may_ask_sockets(timeouts, hold) &&
                                               timed_wait_ask_socket(hold, timeouts->maps, wait))))
        return false;
    if (wait->length == NEVER)
        return true;
    int64_t deadline = sleeper->began + wait->length;
    if (!sleeper->began || !timed_wait_shorten(hold, timeouts->maps, wait,
                                               CLAMP(deadline - clock_now(), 0, wait->length)))
        return false;
    sleeper->deadline = deadline;
    return true;
}

static void warn_begun_anew(const struct timeouts *timeouts, const struct sleeper *sleeper)
{
    warning_add("a timeout of `%s` in process %d may have begun anew, since its thread had "
                "to be stopped",
                syscall_name(&sleeper->wait.call).text, process_pid(timeouts->process));
}

void timeouts_resume(struct timeouts *timeouts, struct hold *hold)
{
    struct sleeper *sleeper = find(timeouts, hold->tid);
    if (!sleeper || !sleeper->is_taken || !hold->stopped || hold->job_control)
        return;
    sleeper->is_taken = false;
    sleeper->left_in = (struct syscall){-1};
    int64_t spent = sleeper->began ? clock_now() - sleeper->began : NEVER;
    sleeper->deadline = 0;
    if (spent >= WORTH_MENDING && !mend(timeouts, hold, sleeper) && spent >= WORTH_TELLING)
        warn_begun_anew(timeouts, sleeper);
}

void timeouts_remember(struct timeouts *timeouts, const struct hold *hold)
{
    struct sleeper *sleeper = find(timeouts, hold->tid);
    if (!sleeper || !sleeper->deadline)
        return;
    sleeper->left_in = arch_stopped_syscall(hold->tid, &hold->context).call;
    sleeper->sleeps_when_left = sleep_count(timeouts->process, hold->tid);
}

void timeouts_pin(struct timeouts *timeouts, struct hold *hold)
{
    struct timed_wait wait;
    if (!timed_wait_find(hold, &wait) || wait.is_remainder ||
        (hold->signal && !process_ignores(timeouts->process, hold->signal)))
        return;
    hold->signal = 0;
    g_clear_pointer(&timeouts->maps, maps_destroy);
    // Only the stub tells this wait from the next one.
    struct sleeper *sleeper = provide(timeouts, hold->tid);
    sleeper->wait = wait;
    sleeper->wait.needs_stub = true;
    sleeper->began =
        sleeper->deadline && wait_stub_holds(hold) ? sleeper->deadline - wait.length : clock_now();
    sleeper->deadline = 0;
    if (!mend(timeouts, hold, sleeper))
        warn_begun_anew(timeouts, sleeper);
}
