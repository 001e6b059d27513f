#include "heap/ring.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/warning.h"
#include "heap/pace.h"
#include "target/cgroup.h"

#include <glib.h>
#include <math.h>

enum {
    // With these, the agent's data stays under 16 MB. A fine fixed interval gets all there is.
    USUAL_RING = 8 << 20,
    USUAL_BUCKETS = 48 << 10,
    FINE_INTERVAL = 64 << 10,
    // The agent's data, and our copy of a full ring.
    USUAL_COST = (16 << 20) + USUAL_RING,
    FINE_COST = sizeof(struct agent_data) + AGENT_MAX_RING,
};

struct ring {
    const struct residence *residence;
    struct agent_settings settings;
    struct pace pace;
    struct agent_counters counters;
    struct ring_losses own_losses;

    // The last fetch: the marks and the bytes from `begin` to `end`, and where `ring_next` is.
    uint64_t begin, end, cursor;
    int64_t fetched_at;
    struct ring_copy copy; // Borrowed.
    // A writer that is slow to finish holds the tail back. These records after it have been read.
    GHashTable *read_early;
};

/** Our group and the target's may be one, so each must have room for all of it. */
static int64_t memory_room(struct process *process)
{
    SCOPED(cgroup_guard) struct cgroup *own = cgroup_open(CGROUP_OWN);
    SCOPED(cgroup_guard) struct cgroup *target = cgroup_open(process_directory(process));
    int64_t ours = cgroup_memory_room(own), theirs = cgroup_memory_room(target);
    return MIN(ours, theirs);
}

bool ring_check_room(struct process *process, struct error *err)
{
    int64_t room = memory_room(process);
    return room >= USUAL_COST + CGROUP_RESERVE ||
           fail(err, 0,
                "raise the limit, or read the allocator's totals with `sampler dump PID --heap`",
                "a heap profile needs %s under the cgroup's memory limit, and %s is left",
                quantity_bytes(USUAL_COST + CGROUP_RESERVE).text, quantity_bytes(room).text);
}

static bool has_room_for_fine(struct process *process)
{
    if (memory_room(process) >= FINE_COST + CGROUP_RESERVE)
        return true;
    warning_add("using small buffers for the heap, which may drop samples: the cgroup's memory "
                "limit is near\nraise --sample-bytes, or the limit");
    return false;
}

struct ring *ring_start(const struct residence *residence, uint64_t sample_bytes,
                        bool may_call_kernel, struct error *err)
{
    bool is_fine =
        sample_bytes && sample_bytes < FINE_INTERVAL && has_room_for_fine(residence->process);
    struct agent_settings settings = {
        .fixed_interval = sample_bytes,
        .ring_size = is_fine ? AGENT_MAX_RING : USUAL_RING,
        .bucket_count = is_fine ? AGENT_MAX_BUCKETS : USUAL_BUCKETS,
        .owner = residence_owner(residence),
    };
    pace_find_main_stack(residence->process, &settings);
    struct pace pace = pace_begin(may_call_kernel);
    uint64_t session = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    // The session comes last, since it is what the agent waits for.
    if (!residence_write(residence, RESIDENCE_DATA(residence, pace), &pace.shared,
                         sizeof pace.shared, err) ||
        !residence_write(residence, RESIDENCE_DATA(residence, settings), &settings, sizeof settings,
                         err) ||
        !residence_write(residence, RESIDENCE_DATA(residence, settings.session), &session,
                         sizeof session, err))
        return NULL;
    settings.session = session;
    struct ring *ring = g_new(struct ring, 1);
    *ring = (struct ring){residence, settings, pace, .read_early = g_hash_table_new(NULL, NULL)};
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (!ring)
        return;
    g_hash_table_unref(ring->read_early);
    g_free(ring);
}

void ring_stop(struct ring *ring)
{
    const struct residence *residence = ring->residence;
    (void)!residence_write(residence, RESIDENCE_DATA(residence, settings.stopped), &(uint64_t){1},
                           sizeof(uint64_t), NULL);
}

static void send_pace(const struct ring *ring)
{
    (void)!residence_write(ring->residence, RESIDENCE_DATA(ring->residence, pace),
                           &ring->pace.shared, sizeof ring->pace.shared, NULL);
}

void ring_forbid_kernel_calls(struct ring *ring)
{
    ring->pace.shared.may_call_kernel = false;
    send_pace(ring);
}

static uint64_t offset_of(const struct ring *ring, uint64_t position)
{
    return position & (ring->settings.ring_size - 1);
}

/** How much of the fetched stretch comes before the ring's end. */
static uint64_t first_part(const struct ring *ring)
{
    return MIN(ring->end - ring->begin, ring->settings.ring_size - offset_of(ring, ring->begin));
}

/** Bulk reads go by PID, which is faster. The read that follows them proves whose they were. */
static bool read_bulk(const struct ring *ring, uint64_t address, void *buffer, size_t size)
{
    struct process *process = ring->residence->process;
    return !size ||
           process_read_through(process, process_pid(process), address, buffer, size) == size ||
           residence_read(ring->residence, address, buffer, size);
}

/** The marks come first: a record whose mark was there is whole in what is read afterwards. */
static bool read_stretch(struct ring *ring)
{
    const unsigned unit = AGENT_RECORD_ALIGNMENT;
    unsigned offset = (unsigned)offset_of(ring, ring->begin), first = (unsigned)first_part(ring);
    unsigned second = (unsigned)(ring->end - ring->begin) - first;
    unsigned overrun = second ? AGENT_MAX_RECORD : 0;
    uint32_t *marks = (void *)g_array_set_size(ring->copy.marks, (first + second) / unit)->data;
    uint8_t *bytes = g_byte_array_set_size(ring->copy.bytes, first + overrun + second)->data;
    uint64_t their_marks = RESIDENCE_DATA(ring->residence, committed);
    uint64_t their_bytes = RESIDENCE_DATA(ring->residence, ring);
    return read_bulk(ring, their_marks + offset / unit * sizeof *marks, marks,
                     first / unit * sizeof *marks) &&
           read_bulk(ring, their_marks, marks + first / unit, second / unit * sizeof *marks) &&
           read_bulk(ring, their_bytes + offset, bytes, first + overrun) &&
           read_bulk(ring, their_bytes, bytes + first + overrun, second);
}

/** Returns the record at `position` if its writer has finished and it fits; else NULL. */
static const struct agent_record *record_at(const struct ring *ring, uint64_t position)
{
    uint64_t index = position - ring->begin;
    if (g_array_index(ring->copy.marks, uint32_t, index / AGENT_RECORD_ALIGNMENT) !=
        agent_commit_mark(ring->settings.session, position))
        return NULL;
    index += index < first_part(ring) ? 0 : AGENT_MAX_RECORD;
    const struct agent_record *record = (const void *)(ring->copy.bytes->data + index);
    bool fits = record->length % AGENT_RECORD_ALIGNMENT == 0 &&
                record->length <= AGENT_MAX_RECORD && record->length <= ring->end - position &&
                record->length >= sizeof *record + record->stack_size;
    return fits ? record : NULL;
}

static bool read_control(struct ring *ring)
{
    struct {
        struct agent_settings settings;
        _Alignas(64) struct agent_pace pace;
        _Alignas(64) struct agent_counters counters;
    } control;
    if (!residence_read(ring->residence, RESIDENCE_DATA(ring->residence, settings), &control,
                        sizeof control) ||
        control.settings.session != ring->settings.session)
        return false;
    ring->counters = control.counters;
    return true;
}

struct ring_copy ring_copy_make(void)
{
    return (struct ring_copy){g_array_new(false, false, sizeof(uint32_t)), g_byte_array_new()};
}

void ring_copy_clear(struct ring_copy *copy)
{
    g_array_unref(copy->marks);
    g_byte_array_unref(copy->bytes);
}

bool ring_fetch(struct ring *ring, struct ring_copy copy)
{
    ring->copy = copy;
    uint64_t *tail = &ring->pace.shared.tail;
    ring->cursor = ring->end;
    if (!read_control(ring))
        return false;
    *tail = agent_oldest(ring->counters.head, *tail, ring->settings.ring_size);
    ring->begin = ring->end = ring->cursor = *tail;
    uint64_t waiting = ring->counters.head - *tail;
    if (waiting > ring->settings.ring_size || waiting % AGENT_RECORD_ALIGNMENT)
        return false;
    ring->end += waiting;
    if (waiting && !(read_stretch(ring) && read_control(ring))) {
        ring->end = ring->begin;
        return false;
    }
    ring->fetched_at = clock_now();

    uint64_t records = 0;
    for (const struct agent_record *record;
         *tail < ring->end && (record = record_at(ring, *tail));) {
        *tail += record->length;
        records++;
    }
    if (pace_update(&ring->pace, ring->fetched_at, records, *tail - ring->begin))
        send_pace(ring);
    return true;
}

static bool describe(struct ring *ring, const struct agent_record *record, uint64_t position,
                     struct heap_sample *sample)
{
    const uint64_t largest = UINT64_C(1) << 48;
    const struct regs *regs = &record->regs;
    if (!record->interval || record->interval > largest || record->size > largest ||
        (record->interval > 1 && !record->size) ||
        (record->slot >= ring_slot_count(ring) && record->slot != AGENT_NO_SLOT) ||
        !regs_has(regs, ARCH_REG_SP) || !regs_has(regs, ARCH_REG_PC)) {
        ring->own_losses.dropped++;
        return false;
    }
    ring->own_losses.untracked += record->slot == AGENT_NO_SLOT;
    double size = (double)record->size;
    double objects = record->interval == 1 ? 1 : -1 / expm1(-size / (double)record->interval);
    *sample = (struct heap_sample){
        position,
        record->slot,
        objects,
        objects * size,
        {ring->fetched_at,
         *regs,
         {{regs->value[ARCH_REG_SP], record->stack_size, (const uint8_t *)(record + 1)}},
         .pc_is_return_address = true},
        record->thread,
    };
    return true;
}

bool ring_next(struct ring *ring, struct heap_sample *sample)
{
    while (ring->cursor < ring->end) {
        uint64_t position = ring->cursor;
        const struct agent_record *record = record_at(ring, position);
        ring->cursor += record ? record->length : AGENT_RECORD_ALIGNMENT;
        if (!record)
            continue;
        void *key = GSIZE_TO_POINTER(position);
        bool is_new = position < ring->pace.shared.tail
                          ? !g_hash_table_size(ring->read_early) ||
                                !g_hash_table_remove(ring->read_early, key)
                          : g_hash_table_add(ring->read_early, key);
        if (is_new && describe(ring, record, position, sample))
            return true;
    }
    return false;
}

double ring_fill(const struct ring *ring)
{
    return (double)(ring->end - ring->begin) / (double)ring->settings.ring_size;
}

uint32_t ring_slot_count(const struct ring *ring)
{
    return (uint32_t)ring->settings.bucket_count * AGENT_BUCKET_SLOTS;
}

bool ring_read_live(const struct ring *ring, uint64_t *bits)
{
    return residence_read(ring->residence, RESIDENCE_DATA(ring->residence, live_bits), bits,
                          ring_slot_count(ring) / 8);
}

struct ring_losses ring_losses(const struct ring *ring)
{
    const uint64_t believable = UINT64_C(1) << 52;
    return (struct ring_losses){MIN(ring->counters.dropped, believable) + ring->own_losses.dropped,
                                MIN(ring->counters.dropped_bytes, believable),
                                ring->own_losses.untracked, ring->counters.thinned};
}
