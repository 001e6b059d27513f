#include "code/jit_file.h"

#include "base/clock.h"
#include "base/warning.h"
#include "code/jit_sweep.h"
#include "code/unflushed.h"
#include "target/cgroup.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 << 10, // Also the longest line.
    BATCH_RANGES = 1 << 15,
    MAX_RANGES = 8 << 20,
    TAIL_SIZE = 256,
};
#define MAX_UPDATE_BYTES (INT64_C(4) << 30)
#define HISTORY SECOND
#define LONGEST_APPEND SECOND
#define COARSE_CLOCK_TICK (10 * MILLISECOND) // How far a file's time can lag.

struct jit_file {
    int fd;
    char *path;
    const struct jit_format *format;
    int64_t process_start;
    struct range_index *index;
    GHashTable *moves; // From a move record's offset to that of the record with the name.
    uint64_t next;     // The offset of the first record not yet read.
    bool other_clock;  // Its times cannot be compared with ours.
    bool is_abandoned; // Until it is rewritten.
    struct jit_sweep sweep;

    // The file as last seen, to tell growth from a rewrite.
    uint64_t size;
    int64_t modified; // On the real-time clock.
    uint8_t tail[TAIL_SIZE];

    struct unflushed *writer; // May be NULL, like `pending`.
    GBytes *pending;          // What the file will have at `pending_at`.
    uint64_t pending_at;
};

/** One pass over new bytes, which were written between two times. */
struct reading {
    uint64_t first, end;
    int64_t earliest, latest, now;
    GArray *ranges;
};

static int64_t modified_time(const struct stat *status)
{
    return CLAMP(status->st_mtim.tv_sec, 0, INT64_MAX / SECOND / 2) * SECOND +
           status->st_mtim.tv_nsec;
}

static int64_t to_monotonic(int64_t real_time)
{
    return real_time - (clock_read(CLOCK_REALTIME) - clock_now());
}

static void read_tail(const struct jit_file *file, uint8_t tail[TAIL_SIZE])
{
    size_t length = MIN(file->size, TAIL_SIZE);
    memset(tail, 0, TAIL_SIZE);
    if (pread(file->fd, tail, length, (off_t)(file->size - length)) < 0)
        tail[0] = 1;
}

static void remember(struct jit_file *file, const struct stat *status)
{
    file->size = (uint64_t)status->st_size;
    file->modified = modified_time(status);
    read_tail(file, file->tail);
}

/** The bytes are skipped rather than the file: CPython appends to what it finds. */
static void skip_if_stale(struct jit_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0 || status.st_size == 0)
        return;
    int64_t precision = status.st_mtim.tv_nsec ? COARSE_CLOCK_TICK : SECOND;
    if (to_monotonic(modified_time(&status)) + precision >= file->process_start)
        return;
    remember(file, &status);
    file->next = file->size;
    warning_add("ignoring the %s %s: it is older than the process, so an earlier one left it",
                file->format->title, file->path);
}

struct jit_file *jit_file_open(int fd, const char *path, const struct jit_format *format,
                               int64_t process_start)
{
    struct jit_file *file = g_new(struct jit_file, 1);
    *file = (struct jit_file){fd,
                              g_strdup(path),
                              format,
                              process_start,
                              range_index_create(),
                              g_hash_table_new(NULL, NULL)};
    skip_if_stale(file);
    return file;
}

void jit_file_follow_writer(struct jit_file *file, struct process *process, const struct maps *maps)
{
    file->writer = unflushed_find(process, maps, file->fd);
}

void jit_file_close(struct jit_file *file)
{
    if (!file)
        return;
    unflushed_destroy(file->writer);
    g_bytes_unref(file->pending);
    close(file->fd);
    range_index_destroy(file->index);
    jit_sweep_clear(&file->sweep);
    g_hash_table_unref(file->moves);
    g_free(file->path);
    g_free(file);
}

/** Reads the file as it will be once its writer flushes. */
static struct span read_at(const struct jit_file *file, uint8_t *buffer, size_t size,
                           uint64_t offset)
{
    ssize_t got = pread(file->fd, buffer, size, (off_t)offset);
    struct span bytes = {buffer, got > 0 ? (size_t)got : 0}, pending = {0};
    if (file->pending)
        pending.bytes = g_bytes_get_data(file->pending, &pending.size);
    pending = span_from(pending, offset + bytes.size - file->pending_at);
    size_t more = MIN(pending.size, size - bytes.size);
    span_read(pending, 0, buffer + bytes.size, more);
    bytes.size += more;
    return bytes;
}

static void abandon(struct jit_file *file, const char *why)
{
    file->is_abandoned = true;
    warning_add("the %s %s %s; code after byte %" PRIu64 " has no names", file->format->title,
                file->path, why, file->next);
}

/** A record with no believable time is placed by where it ends: the last is as old as the file. */
static int64_t time_of(const struct jit_file *file, const struct reading *reading,
                       const struct jit_record *record)
{
    if (!file->other_clock && record->time > 0 && record->time >= file->process_start &&
        record->time <= reading->now)
        return record->time;
    uint64_t end = MIN(file->next + record->length, reading->end);
    double part = (double)(end - reading->first) / (double)(reading->end - reading->first);
    return reading->earliest + (int64_t)(part * (double)(reading->latest - reading->earliest));
}

static void flush(struct jit_file *file, struct reading *reading)
{
    bool was_full = reading->ranges->len == BATCH_RANGES;
    range_index_add(file->index, (void *)reading->ranges->data, reading->ranges->len,
                    reading->earliest - HISTORY);
    g_array_set_size(reading->ranges, 0);
    size_t count = range_index_size(file->index) + g_hash_table_size(file->moves);
    if (count > MAX_RANGES)
        abandon(file, "has more than 8 million functions");
    // A merge can take as much memory again.
    else if (was_full && !cgroup_can_spare(count * sizeof(struct code_range)))
        abandon(file, "does not fit under the cgroup's memory limit");
}

static uint64_t naming_record(const struct jit_file *file, const struct code_range *range)
{
    uint64_t original = (uint64_t)g_hash_table_lookup(file->moves, (void *)range->record);
    return original ? original : range->record;
}

static void add_record(struct jit_file *file, struct reading *reading,
                       const struct jit_record *record)
{
    if (!record->size || record->start >= UINT64_MAX - record->size)
        return;
    if (record->kind == JIT_RECORD_MOVE) {
        struct code_range old;
        flush(file, reading);
        if (!range_index_at(file->index, record->moved_from, NEVER, &old))
            return;
        g_hash_table_insert(file->moves, (void *)file->next, (void *)naming_record(file, &old));
    }
    struct code_range range = {record->start, file->next, time_of(file, reading, record),
                               record->size};
    g_array_append_val(reading->ranges, range);
    if (reading->ranges->len == BATCH_RANGES)
        flush(file, reading);
}

/** Parses `bytes`, which begin at the next record. Returns whether it got any further. */
static bool parse_chunk(struct jit_file *file, struct reading *reading, struct span bytes)
{
    uint64_t base = file->next;
    while (!file->is_abandoned) {
        struct jit_record record =
            file->format->parse(span_from(bytes, file->next - base), file->next);
        if (record.kind == JIT_RECORD_UNFINISHED)
            break;
        if (file->next == 0)
            file->other_clock = record.other_clock;
        if (record.kind == JIT_RECORD_DAMAGED)
            abandon(file, "is damaged");
        else if (record.kind != JIT_RECORD_OTHER)
            add_record(file, reading, &record);
        file->next += record.length;
    }
    if (file->next == base && bytes.size == READ_SIZE && !file->is_abandoned) {
        warning_add("the %s %s has a line of more than 256 KiB, which is ignored",
                    file->format->title, file->path);
        file->next += READ_SIZE;
    }
    return file->next > base && !file->is_abandoned;
}

static void read_up_to(struct jit_file *file, uint64_t end, int64_t last_look)
{
    if (file->is_abandoned || file->next >= end)
        return;
    if (end - file->next > MAX_UPDATE_BYTES) {
        abandon(file, "has more than 4 GiB to read");
        return;
    }
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct code_range));
    int64_t now = clock_now(), written = MIN(to_monotonic(file->modified), now);
    last_look = MAX(last_look, file->process_start);
    struct reading reading = {file->next, end, MIN(last_look, written), written, now, ranges};
    g_autofree uint8_t *buffer = g_malloc(MIN(end - file->next, READ_SIZE));
    for (bool has_more = true; has_more && file->next < end;)
        has_more = parse_chunk(file, &reading,
                               read_at(file, buffer, MIN(end - file->next, READ_SIZE), file->next));
    flush(file, &reading);
}

/** `jcmd Compiler.perfmap` truncates the file and writes it anew, perhaps between two looks. */
static enum jit_change find_change(const struct jit_file *file, const struct stat *status)
{
    uint64_t size = (uint64_t)status->st_size;
    if (size == file->size && modified_time(status) == file->modified)
        return JIT_UNCHANGED;
    uint8_t tail[TAIL_SIZE];
    read_tail(file, tail);
    if (size < file->size || memcmp(tail, file->tail, TAIL_SIZE) != 0)
        return JIT_REWRITTEN;
    if (size > file->size)
        return JIT_GREW;
    // An append sets the file's time before its size.
    return clock_read(CLOCK_REALTIME) - modified_time(status) < LONGEST_APPEND ? JIT_UNCHANGED
                                                                               : JIT_REWRITTEN;
}

static enum jit_change read_written(struct jit_file *file, int64_t last_look)
{
    struct stat status;
    enum jit_change change =
        fstat(file->fd, &status) == 0 ? find_change(file, &status) : JIT_UNCHANGED;
    if (change == JIT_UNCHANGED)
        return change;
    if (change == JIT_REWRITTEN) {
        range_index_destroy(file->index);
        file->index = range_index_create();
        jit_sweep_clear(&file->sweep);
        g_hash_table_remove_all(file->moves);
        g_clear_pointer(&file->pending, g_bytes_unref);
        file->next = 0;
        file->is_abandoned = false;
        last_look = NEVER; // A snapshot has no history.
    }
    remember(file, &status);
    read_up_to(file, file->size, last_look);
    return change;
}

enum jit_change jit_file_update(struct jit_file *file, int64_t last_look)
{
    enum jit_change change = read_written(file, last_look);
    GBytes *pending = file->writer ? unflushed_read(file->writer, file->size) : NULL;
    if (!pending)
        return change;
    g_bytes_unref(file->pending);
    file->pending = pending;
    file->pending_at = file->size;
    read_up_to(file, file->size + g_bytes_get_size(pending), last_look);
    return MAX(change, JIT_GREW);
}

void jit_file_sweep(struct jit_file *file, const struct maps *maps, int64_t now)
{
    jit_sweep_advance(&file->sweep, file->index, maps, file->next, now);
}

bool jit_file_at(const struct jit_file *file, uint64_t address, int64_t time,
                 struct code_range *range)
{
    return range_index_at(file->index, address, time, range);
}

char *jit_file_name(const struct jit_file *file, const struct code_range *range)
{
    uint64_t offset = naming_record(file, range);
    uint8_t head[JIT_MAX_HEAD + 1];
    struct span bytes = read_at(file, head, JIT_MAX_HEAD, offset);
    if (bytes.size == JIT_MAX_HEAD && !memchr(head, '\n', bytes.size))
        head[bytes.size++] = '\n'; // Ends a line that is too long.
    struct jit_record record = file->format->parse(bytes, offset);
    // A file that was rewritten since the last update has something else here.
    bool is_same =
        record.kind == JIT_RECORD_CODE &&
        (offset != range->record || (record.start == range->start && record.size == range->size));
    return is_same ? file->format->name(bytes, &record) : NULL;
}
