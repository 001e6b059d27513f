#include "recording/tally.h"

#include "profile/import.h"

#include <math.h>

/** A sample whose time or stack may yet change, so that it is not in the profile. */
struct entry {
    uint32_t stack, labels;
    int64_t count, time;
    bool is_in_doubt;
};

struct tally {
    struct capture *capture;
    struct collector *collector;
    // Arrays of entries by thread, with the pool under NULL. In CPU mode they await a settlement.
    // In wall mode there is one, for the thread's last stack.
    GHashTable *open;
};

struct tally *tally_create(struct capture *capture, struct collector *collector)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){capture, collector,
                            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return tally;
}

void tally_destroy(struct tally *tally)
{
    g_hash_table_unref(tally->open);
    g_free(tally);
}

static bool is_wall(const struct tally *tally)
{
    return collector_profile(tally->collector)->kind == PROFILE_WALL;
}

static GArray *open_entries(struct tally *tally, struct sampled_thread *thread)
{
    GArray *entries = g_hash_table_lookup(tally->open, thread);
    if (!entries) {
        entries = g_array_new(false, false, sizeof(struct entry));
        g_hash_table_insert(tally->open, thread, entries);
    }
    return entries;
}

/** Moves the entries' counts and times into the profile. */
static void commit(struct tally *tally, GArray *entries, double scale)
{
    for (unsigned index = 0; index < entries->len; index++) {
        struct entry *entry = &g_array_index(entries, struct entry, index);
        int64_t values[] = {
            [VALUE_SAMPLES] = entry->count, [VALUE_TIME] = llround((double)entry->time * scale)};
        if (entry->count || entry->time)
            profile_add_sample(collector_profile(tally->collector), entry->stack, entry->labels,
                               values);
        entry->count = entry->time = 0;
    }
}

static uint32_t labels_of(struct tally *tally, const struct event *event)
{
    struct activity_text state = activity_describe(&event->activity);
    bool has_state = is_wall(tally) && event->kind != EVENT_UNSAMPLED;
    // Threads too brief to be seen bear their process's name, unless they chose another.
    const char *thread = event->thread && *event->thread_name.text ? event->thread_name.text
                                                                   : event->process_name.text;
    return collector_labels(tally->collector, process_pid(event->process), event->process_name.text,
                            thread, has_state ? state.text : NULL);
}

static void add_sample(struct tally *tally, const struct event *event)
{
    struct unwound unwound = collector_unwind(tally->collector, event->process, &event->copy);
    struct collected collected = collector_add(tally->collector, event->process, &unwound);
    capture_learn(tally->capture, event, collected.end, collected.stack_top);

    struct entry entry = {collected.stack, labels_of(tally, event), (int64_t)event->count,
                          event->time, event->is_in_doubt};
    GArray *entries = open_entries(tally, event->thread);
    if (is_wall(tally) && entries->len > 0) {
        const struct entry *last = &g_array_index(entries, struct entry, 0);
        if (event->is_retake) {
            entry.count += last->count;
            entry.time += last->time;
        } else {
            commit(tally, entries, 1);
        }
        g_array_set_size(entries, 0);
    }
    g_array_append_val(entries, entry);
}

static void repeat_stack(struct tally *tally, const struct event *event)
{
    GArray *entries = open_entries(tally, event->thread);
    struct entry *last = &g_array_index(entries, struct entry, 0);
    uint32_t labels = labels_of(tally, event);
    if (labels != last->labels)
        commit(tally, entries, 1);
    last->labels = labels;
    last->count += (int64_t)event->count;
    last->time += event->time;
}

static void add_unsampled(struct tally *tally, const struct event *event)
{
    struct profile *profile = collector_profile(tally->collector);
    uint32_t mark = profile_add_mark(profile, FRAME_UNSAMPLED);
    int64_t values[] = {[VALUE_SAMPLES] = 0, [VALUE_TIME] = event->time};
    profile_add_sample(profile, profile_add_stack(profile, &mark, 1), labels_of(tally, event),
                       values);
}

static void commit_all(struct tally *tally)
{
    GHashTableIter open;
    g_hash_table_iter_init(&open, tally->open);
    for (void *entries; g_hash_table_iter_next(&open, NULL, &entries);)
        commit(tally, entries, 1);
}

static void close_entries(struct tally *tally, struct sampled_thread *thread)
{
    commit(tally, open_entries(tally, thread), 1);
    g_hash_table_remove(tally->open, thread);
}

/** Returns `stack` with a mark in the place of the function that made its system call. */
static uint32_t stack_before_call(struct profile *profile, uint32_t stack)
{
    const struct profile_stack *at_call = profile_stack_at(profile, stack);
    g_autofree uint32_t *locations =
        g_memdup2(at_call->location, at_call->depth * sizeof *at_call->location);
    uint32_t depth = at_call->depth;
    locations[0] = profile_add_mark(profile, FRAME_BEFORE_CALL);
    return profile_add_stack(profile, locations, depth);
}

static void give_back_skid(struct tally *tally, GArray *entries, double skid)
{
    for (unsigned index = entries->len; index-- > 0;) {
        struct entry *entry = &g_array_index(entries, struct entry, index);
        if (!entry->is_in_doubt)
            continue;
        struct entry before = {stack_before_call(collector_profile(tally->collector), entry->stack),
                               entry->labels, .time = llround(skid * (double)entry->time)};
        entry->time -= before.time;
        g_array_append_val(entries, before);
    }
}

static void settle(struct tally *tally, const struct event *event)
{
    GArray *entries = open_entries(tally, event->thread);
    struct entry last = g_array_index(entries, struct entry, entries->len - 1);
    g_array_set_size(entries, entries->len - event->keeps_last);
    if (event->skid > 0)
        give_back_skid(tally, entries, event->skid);
    commit(tally, entries, event->scale);
    g_array_append_vals(g_array_set_size(entries, 0), &last, event->keeps_last);
}

static void move_to_pool(struct tally *tally, struct sampled_thread *thread)
{
    const GArray *entries = open_entries(tally, thread);
    g_array_append_vals(open_entries(tally, NULL), entries->data, entries->len);
    g_hash_table_remove(tally->open, thread);
}

void tally_apply(struct tally *tally, const struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        add_sample(tally, event);
        break;
    case EVENT_REPEAT:
        repeat_stack(tally, event);
        break;
    case EVENT_SETTLE:
        settle(tally, event);
        break;
    case EVENT_POOL:
        move_to_pool(tally, event->thread);
        break;
    case EVENT_UNSAMPLED:
        add_unsampled(tally, event);
        break;
    case EVENT_THREAD_ENDED:
        close_entries(tally, event->thread);
        break;
    case EVENT_PROCESS_ENDED:
        collector_forget(tally->collector, event->process);
        break;
    case EVENT_ENDED:
        commit_all(tally);
        break;
    case EVENT_COVERED:
    case EVENT_FLUSHED:
        break;
    }
}

static void carry_open_entries(struct tally *tally, const struct profile *old)
{
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(collector_profile(tally->collector), old);
    GHashTableIter open;
    g_hash_table_iter_init(&open, tally->open);
    for (void *value; g_hash_table_iter_next(&open, NULL, &value);) {
        GArray *entries = value;
        for (unsigned index = 0; index < entries->len; index++) {
            struct entry *entry = &g_array_index(entries, struct entry, index);
            entry->stack = profile_import_stack(import, entry->stack);
            entry->labels = profile_import_labels(import, entry->labels);
        }
    }
}

struct profile *tally_snapshot(struct tally *tally, enum snapshot_window window)
{
    if (is_wall(tally))
        commit_all(tally);
    if (window == SNAPSHOT_RESTART) {
        struct profile *old = collector_renew(tally->collector);
        carry_open_entries(tally, old);
        return old;
    }
    struct profile *copy = profile_create_like(collector_profile(tally->collector));
    profile_import_samples(copy, collector_profile(tally->collector));
    return copy;
}
