#include "code/jit_table.h"

#include "base/clock.h"
#include "code/jit_finder.h"

#include <glib.h>

enum {
    MAX_CACHED_NAMES = 8192,
    MAX_MISSES = 1 << 20,
};

// In order of trust: only a jitdump says when its code came.
enum source {
    SOURCE_JITDUMP,
    SOURCE_PERF_MAP,
    SOURCE_COUNT
};

struct jit_table {
    GMutex lock;
    struct jit_finder *finder; // NULL once retired.
    struct jit_file *file[SOURCE_COUNT];
    int64_t last_look;
    GHashTable *names; // By source and record; they live in `name_text`.
    GStringChunk *name_text;
    size_t names_made;
    GHashTable *misses;     // Addresses that ran before they had a name.
    GHashTable *late_names; // The first name that each then got.
};

struct jit_table *jit_table_create(struct process *process)
{
    struct jit_table *table = g_atomic_rc_box_new0(struct jit_table);
    g_mutex_init(&table->lock);
    table->finder = jit_finder_create(process);
    table->last_look = clock_now() - SECOND;
    table->names = g_hash_table_new(NULL, NULL);
    table->name_text = g_string_chunk_new(16384);
    table->misses = g_hash_table_new(NULL, NULL);
    table->late_names = g_hash_table_new_full(NULL, NULL, NULL, (void *)g_ref_string_release);
    return table;
}

struct jit_table *jit_table_ref(struct jit_table *table)
{
    return g_atomic_rc_box_acquire(table);
}

static void close_files(struct jit_table *table)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        g_clear_pointer(&table->file[source], jit_file_close);
    g_clear_pointer(&table->finder, jit_finder_destroy);
}

static void table_clear(void *data)
{
    struct jit_table *table = data;
    close_files(table);
    g_hash_table_unref(table->names);
    g_string_chunk_free(table->name_text);
    g_hash_table_unref(table->misses);
    g_hash_table_unref(table->late_names);
    g_mutex_clear(&table->lock);
}

void jit_table_unref(struct jit_table *table)
{
    if (table)
        g_atomic_rc_box_release_full(table, table_clear);
}

static const char *name_of(struct jit_table *table, enum source source,
                           const struct code_range *range)
{
    void *key = (void *)(range->record * SOURCE_COUNT + source);
    char *name = g_hash_table_lookup(table->names, key);
    g_autofree char *read = name ? NULL : jit_file_name(table->file[source], range);
    if (read && *read) {
        name = g_string_chunk_insert(table->name_text, read);
        g_hash_table_insert(table->names, key, name);
        table->names_made++;
    }
    return name;
}

static bool find(struct jit_table *table, uint64_t address, int64_t time,
                 struct jit_function *function)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        struct code_range range;
        if (!table->file[source] || !jit_file_at(table->file[source], address, time, &range))
            continue;
        *function = (struct jit_function){name_of(table, source, &range), range.start, range.size};
        if (function->name)
            return true;
    }
    return false;
}

static int name_miss(void *address, void *unused G_GNUC_UNUSED, void *data)
{
    struct jit_table *table = data;
    struct jit_function function;
    if (!find(table, (uint64_t)address, INT64_MIN, &function))
        return false;
    if (!g_hash_table_contains(table->late_names, address))
        g_hash_table_insert(table->late_names, address, g_ref_string_new_intern(function.name));
    return true;
}

static void replace_file(struct jit_table *table, enum source source, struct jit_file *file)
{
    if (file) {
        jit_file_close(table->file[source]);
        table->file[source] = file;
        g_hash_table_remove_all(table->names);
    }
}

/** Returns whether there was anything new. */
static bool catch_up(struct jit_table *table, const struct maps *maps)
{
    if (!table->finder)
        return false;
    int64_t now = clock_now();
    if (maps)
        replace_file(table, SOURCE_JITDUMP, jit_finder_jitdump(table->finder, maps));
    replace_file(table, SOURCE_PERF_MAP, jit_finder_perf_map(table->finder));
    enum jit_change change = JIT_UNCHANGED;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (maps && table->file[source])
            jit_file_sweep(table->file[source], maps, now);
        enum jit_change own = table->file[source]
                                  ? jit_file_update(table->file[source], table->last_look)
                                  : JIT_UNCHANGED;
        change = MAX(change, own);
    }
    if (change == JIT_REWRITTEN)
        g_hash_table_remove_all(table->names);
    if (change != JIT_UNCHANGED)
        g_hash_table_foreach_remove(table->misses, name_miss, table);
    table->last_look = now;
    return change != JIT_UNCHANGED;
}

static void forget_names(struct jit_table *table)
{
    g_hash_table_remove_all(table->names);
    g_string_chunk_clear(table->name_text);
    table->names_made = 0;
}

bool jit_table_update(struct jit_table *table, const struct maps *maps)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&table->lock);
    if (table->names_made > MAX_CACHED_NAMES)
        forget_names(table);
    return catch_up(table, maps) && !table->file[SOURCE_JITDUMP];
}

void jit_table_retire(struct jit_table *table)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&table->lock);
    // With no miss, nothing is waiting for a name.
    if (g_hash_table_size(table->misses) && table->finder &&
        jit_finder_process_is_alive(table->finder))
        return;
    if (g_hash_table_size(table->misses))
        catch_up(table, NULL);
    close_files(table);
    forget_names(table);
    g_hash_table_remove_all(table->misses);
}

bool jit_table_at(struct jit_table *table, uint64_t address, int64_t time,
                  struct jit_function *function)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&table->lock);
    if (find(table, address, time, function))
        return true;
    if (g_hash_table_size(table->misses) + g_hash_table_size(table->late_names) < MAX_MISSES)
        g_hash_table_add(table->misses, (void *)address);
    return false;
}

char *jit_table_late_name(struct jit_table *table, uint64_t address)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&table->lock);
    catch_up(table, NULL);
    struct jit_function function = {g_hash_table_lookup(table->late_names, (void *)address)};
    bool is_named = function.name || find(table, address, INT64_MIN, &function);
    return is_named ? g_strdup(function.name) : NULL;
}
