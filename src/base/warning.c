#include "base/warning.h"

#include <glib.h>
#include <stdarg.h>

// A build can start thousands of processes that each earn a warning.
enum {
    MAX_WARNINGS = 100
};

static GMutex lock;
static GHashTable *seen;
static GQueue queued = G_QUEUE_INIT;
static _Thread_local GPtrArray *diverted;

void warning_divert(GPtrArray *list)
{
    diverted = list;
}

void warning_add(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (diverted) {
        g_ptr_array_add(diverted, g_steal_pointer(&text));
        return;
    }

    g_mutex_lock(&lock);
    if (!seen)
        seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned count = g_hash_table_size(seen);
    if (count <= MAX_WARNINGS && g_hash_table_add(seen, g_strdup(text)))
        g_queue_push_tail(
            &queued,
            g_strdup(count < MAX_WARNINGS ? text : "there are more warnings, which are not shown"));
    g_mutex_unlock(&lock);
}

char *warning_take(void)
{
    g_mutex_lock(&lock);
    char *text = g_queue_pop_head(&queued);
    g_mutex_unlock(&lock);
    return text;
}
