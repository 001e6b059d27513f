#include "cli/serve_desk.h"

#include "base/clock.h"
#include "base/warning.h"
#include "cli/message.h"
#include "profile/import.h"
#include "recording/slices.h"
#include "target/access.h"
#include "target/process.h"

#include <malloc.h>
#include <string.h>

#define LIFE_CHECK_INTERVAL (500 * MILLISECOND)

// Orders that end this close together end at once, which spares naming a sliver.
#define SLACK (5 * MILLISECOND)

/** The recording of one mode, and the orders that wait for it. */
struct channel {
    struct recording *recording;
    struct profile *latest;
    GSList *orders;
    unsigned orders_taken;
    bool stays;
};

struct desk {
    struct recording_options options;
    struct process *process;
    struct channel channel[DESK_MODES];
    GQueue line;        // CPU and wall orders that have not begun, oldest first.
    GHashTable *logged; // The wording of the warnings that have been logged.
    bool left_unclean;
};

static void visit_others(struct desk *desk, const struct channel *channel,
                         void (*visit)(struct recording *recording))
{
    for (struct channel *other = desk->channel; other < desk->channel + DESK_MODES; other++) {
        if (other != channel && other->recording)
            visit(other->recording);
    }
}

void desk_suspend(struct desk *desk)
{
    visit_others(desk, NULL, recording_suspend);
}

void desk_resume(struct desk *desk)
{
    visit_others(desk, NULL, recording_resume);
}

static bool start(struct desk *desk, enum profile_kind mode, struct error *err)
{
    // Its PID may be another's by now.
    if (!process_is_alive(desk->process))
        return fail(err, 0, NULL, "process %d has ended", desk->options.pid);
    struct recording_options options = desk->options;
    options.mode = mode;
    struct channel *channel = &desk->channel[mode];
    // A start looks for other tracers, and hooks go in with every thread held.
    visit_others(desk, channel, recording_suspend);
    channel->recording = recording_start(&options, err);
    visit_others(desk, channel, recording_resume);
    channel->orders_taken = 0;
    return channel->recording;
}

static void stop(struct desk *desk, struct channel *channel)
{
    bool holds_all = channel == &desk->channel[PROFILE_HEAP];
    if (holds_all)
        visit_others(desk, channel, recording_suspend);
    struct error err;
    bool is_clean = recording_stop(channel->recording, &err);
    if (holds_all)
        visit_others(desk, channel, recording_resume);
    if (!is_clean)
        message_error(&err);
    desk->left_unclean |= !is_clean;
}

static void discard(struct channel *channel)
{
    g_clear_pointer(&channel->latest, profile_destroy);
    g_clear_pointer(&channel->recording, recording_destroy);
    malloc_trim(0); // Each recording's threads would leave their arenas full between requests.
}

/** Gives what is new to every open order. */
static void cut(struct channel *channel)
{
    SCOPED(profile_guard) struct profile *slice = slice_take(channel->recording, &channel->latest);
    for (GSList *link = channel->orders; link; link = link->next)
        slice_add(&((struct order *)link->data)->gathered, slice);
}

/** Collectors drop a profile's comments, so log a warning too, but not with every scrape. */
static void log_once(struct desk *desk, const char *warning)
{
    g_auto(GStrv) words = g_strsplit_set(warning, "0123456789.", -1);
    if (g_hash_table_add(desk->logged, g_strjoinv("", words)))
        warning_add("%s", warning);
}

static struct summary *summarize(struct desk *desk, const struct channel *channel)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    warning_divert(warnings);
    struct summary *summary = recording_summarize(channel->recording, channel->latest);
    warning_divert(NULL);
    for (unsigned index = 0; index < warnings->len; index++) {
        const char *warning = warnings->pdata[index];
        log_once(desk, warning);
        summary_add_line(summary, "warning: %.*s", (int)strcspn(warning, "\n"), warning);
    }
    return summary;
}

static void deliver(struct channel *channel, struct order *order, const struct summary *summary)
{
    SCOPED(profile_guard) struct profile *profile = g_steal_pointer(&order->gathered);
    if (!order->duration) {
        profile_destroy(profile);
        profile = profile_create_like(channel->latest);
        profile_import_samples(profile, channel->latest);
    } else {
        if (clock_now() + SLACK < order->due_at)
            profile_add_comment(profile,
                                "it is shorter than was asked: the target or the server ended");
        slice_finish(&profile, channel->latest);
    }
    if (order->has_waited)
        profile_add_comment(profile, "it began late: CPU and wall requests take turns");
    if (order->duration && (channel->stays || channel->orders_taken > 1))
        profile_add_comment(profile, "it is part of a longer recording, which the rest describes");
    for (unsigned index = 0; index < summary->lines->len; index++)
        profile_add_comment(profile, summary->lines->pdata[index]);
    order->deliver(order, profile, NULL);
}

/** Delivers the orders that are due by `time`. NEVER also ends a recording that stays. */
static void settle(struct desk *desk, struct channel *channel, int64_t time)
{
    g_autoptr(GSList) due = NULL;
    for (GSList *link = channel->orders; link; link = link->next) {
        if (((struct order *)link->data)->due_at <= time)
            due = g_slist_prepend(due, link->data);
    }
    bool ends = time == NEVER ||
                (!channel->stays && g_slist_length(due) == g_slist_length(channel->orders));
    if (ends)
        stop(desk, channel);
    if (due) {
        cut(channel);
        SCOPED(summary_guard) struct summary *summary = summarize(desk, channel);
        for (GSList *link = due; link; link = link->next) {
            channel->orders = g_slist_remove(channel->orders, link->data);
            deliver(channel, link->data, summary);
        }
    }
    if (ends)
        discard(channel);
}

static bool has_ended(const struct channel *channel)
{
    return poll(&(struct pollfd){recording_ended_fd(channel->recording), POLLIN}, 1, 0) > 0;
}

static void begin(struct desk *desk, struct order *order)
{
    struct channel *channel = &desk->channel[order->mode];
    if (channel->recording && has_ended(channel))
        settle(desk, channel, NEVER);
    struct error err;
    int64_t began_at = clock_now();
    if (channel->recording && order->duration) {
        cut(channel);
        // The order's time begins where the cut was made, not when it has been named.
        int64_t age =
            clock_read(CLOCK_REALTIME) - channel->latest->start_time - channel->latest->duration;
        // The date may have been set meanwhile.
        began_at = CLAMP(clock_now() - age, began_at, clock_now());
    } else if (!channel->recording) {
        if (!start(desk, order->mode, &err)) {
            order->deliver(order, NULL, &err);
            return;
        }
        began_at = clock_now();
    }
    order->due_at = began_at + order->duration;
    channel->orders = g_slist_prepend(channel->orders, order);
    channel->orders_taken++;
}

/**
 * A thread has one tracer at most, and one that waits for a CPU stays seized until it has one. Two
 * samplers at once would each miss the threads that the other awaits.
 */
static void advance_line(struct desk *desk)
{
    for (struct order *next; (next = g_queue_peek_head(&desk->line));) {
        if (desk->channel[next->mode == PROFILE_CPU ? PROFILE_WALL : PROFILE_CPU].recording)
            return;
        begin(desk, g_queue_pop_head(&desk->line));
    }
}

void desk_order(struct desk *desk, struct order *order)
{
    if (order->mode == PROFILE_HEAP) {
        begin(desk, order);
        return;
    }
    g_queue_push_tail(&desk->line, order);
    advance_line(desk);
    if (g_queue_peek_tail(&desk->line) != order)
        return;
    order->has_waited = true;
    log_once(desk, "a request has to wait, since CPU and wall profiles take turns\n"
                   "have a collector scrape one of the two, or allow it the time for both");
}

void desk_cancel(struct desk *desk, struct order *order)
{
    struct channel *channel = &desk->channel[order->mode];
    g_queue_remove(&desk->line, order);
    channel->orders = g_slist_remove(channel->orders, order);
    g_clear_pointer(&order->gathered, profile_destroy);
    if (channel->recording)
        settle(desk, channel, clock_now());
    advance_line(desk);
}

int64_t desk_watch(const struct desk *desk, struct pollfd *sources)
{
    int64_t due_at = clock_now() + LIFE_CHECK_INTERVAL;
    for (unsigned mode = 0; mode < DESK_MODES; mode++) {
        const struct channel *channel = &desk->channel[mode];
        sources[mode] = (struct pollfd){
            channel->recording ? recording_ended_fd(channel->recording) : -1, POLLIN};
        for (GSList *link = channel->orders; link; link = link->next)
            due_at = MIN(due_at, ((struct order *)link->data)->due_at);
    }
    return due_at;
}

bool desk_work(struct desk *desk)
{
    for (struct channel *channel = desk->channel; channel < desk->channel + DESK_MODES; channel++) {
        if (channel->recording)
            settle(desk, channel, has_ended(channel) ? NEVER : clock_now() + SLACK);
    }
    advance_line(desk);
    return process_is_alive(desk->process);
}

struct desk *desk_open(const struct recording_options *options, bool keep_heap, struct error *err)
{
    struct desk *desk = g_new(struct desk, 1);
    *desk = (struct desk){*options, process_open(options->pid, err),
                          .channel[PROFILE_HEAP].stays = keep_heap,
                          .logged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (desk->process && access_check_can_trace(options->pid, err) &&
        (!keep_heap || start(desk, PROFILE_HEAP, err)))
        return desk;
    G_GNUC_UNUSED bool was_clean = desk_close(desk);
    return NULL;
}

bool desk_close(struct desk *desk)
{
    for (struct channel *channel = desk->channel; channel < desk->channel + DESK_MODES; channel++) {
        if (channel->recording)
            settle(desk, channel, NEVER);
    }
    struct error err;
    fail(&err, 0, NULL, "the target or the server ended before this request's turn");
    for (struct order *order; (order = g_queue_pop_head(&desk->line));)
        order->deliver(order, NULL, &err);
    bool is_clean = !desk->left_unclean;
    g_hash_table_unref(desk->logged);
    process_unref(desk->process);
    g_free(desk);
    return is_clean;
}
