#include "capture/events.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <string.h>

enum {
    FULL_BYTES = 8 << 20,
    WAKE_BYTES = 512 << 10
};

struct event_queue {
    GMutex lock;
    GCond wake;
    GQueue events;
    atomic_size_t bytes;
    atomic_bool eager;
    bool due;
};

void event_free(struct event *event)
{
    if (event->kind == EVENT_THREAD_ENDED) {
        process_unref(event->thread->process);
        g_free(event->thread);
    }
    process_unref(event->process);
    g_free(event);
}

struct event_queue *event_queue_create(void)
{
    return g_new0(struct event_queue, 1);
}

void event_queue_destroy(struct event_queue *queue)
{
    for (struct event *event; (event = g_queue_pop_head(&queue->events));)
        event_free(event);
    g_free(queue);
}

static struct event *copy_event(const struct event *event, size_t *size)
{
    *size = sizeof *event;
    for (int index = 0; index < STACK_SEGMENTS; index++)
        *size += event->copy.segment[index].size;
    struct event *copy = g_malloc(*size);
    *copy = *event;
    process_ref(copy->process);
    uint8_t *bytes = copy->bytes;
    for (struct stack_segment *segment = copy->copy.segment;
         segment < copy->copy.segment + STACK_SEGMENTS; segment++) {
        if (segment->size > 0)
            segment->bytes = memcpy(bytes, segment->bytes, segment->size);
        bytes += segment->size;
    }
    return copy;
}

void event_queue_push(struct event_queue *queue, const struct event *event, bool urgent)
{
    size_t size;
    struct event *copy = copy_event(event, &size);
    g_mutex_lock(&queue->lock);
    g_queue_push_tail(&queue->events, copy);
    queue->bytes += size;
    bool wakes = !queue->due && (urgent || queue->bytes >= WAKE_BYTES);
    queue->due |= wakes;
    g_mutex_unlock(&queue->lock);
    if (wakes)
        g_cond_signal(&queue->wake);
}

void event_queue_offer(struct event_queue *queue)
{
    if (!queue->eager || queue->bytes == 0)
        return;
    g_mutex_lock(&queue->lock);
    queue->due = true;
    g_mutex_unlock(&queue->lock);
    g_cond_signal(&queue->wake);
}

bool event_queue_is_full(struct event_queue *queue)
{
    return queue->bytes >= FULL_BYTES;
}

GQueue event_queue_take(struct event_queue *queue, int64_t deadline, bool eager)
{
    g_mutex_lock(&queue->lock);
    queue->eager = eager;
    queue->due |= eager && queue->events.length > 0;
    while (!queue->due && g_cond_wait_until(&queue->wake, &queue->lock, deadline / MICROSECOND)) {
    }
    GQueue events = queue->events;
    g_queue_init(&queue->events);
    queue->bytes = 0;
    queue->due = false;
    queue->eager = false;
    g_mutex_unlock(&queue->lock);
    return events;
}
