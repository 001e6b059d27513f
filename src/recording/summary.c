#include "recording/recording.h"

#include <stdarg.h>

struct summary *summary_create(void)
{
    struct summary *summary = g_new(struct summary, 1);
    summary->figures = g_array_new(false, false, sizeof(struct figure));
    summary->lines = g_ptr_array_new_with_free_func(g_free);
    return summary;
}

void summary_add_figure(struct summary *summary, const char *key, double value)
{
    struct figure figure = {key, value};
    g_array_append_val(summary->figures, figure);
}

void summary_add_line(struct summary *summary, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(summary->lines, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void summary_destroy(struct summary *summary)
{
    if (!summary)
        return;
    g_array_unref(summary->figures);
    g_ptr_array_unref(summary->lines);
    g_free(summary);
}
