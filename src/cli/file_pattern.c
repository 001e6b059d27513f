#include "cli/file_pattern.h"

#include "base/clock.h"

#include <glib.h>
#include <string.h>

bool file_pattern_varies(const char *pattern)
{
    for (; (pattern = strchr(pattern, '%')) && pattern[1]; pattern += 2) {
        if (pattern[1] == 'n' || pattern[1] == 't')
            return true;
    }
    return false;
}

/** With milliseconds, since a SIGUSR1 may come within the second of another file. */
static void append_time(GString *name)
{
    struct timespec now = clock_timespec(clock_read(CLOCK_REALTIME));
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
    g_string_append_printf(name, "%s.%03dZ", text, (int)(now.tv_nsec / MILLISECOND));
}

char *file_pattern_expand(const char *pattern, unsigned sequence, pid_t pid)
{
    GString *name = g_string_new(NULL);
    for (; *pattern; pattern++) {
        bool is_field = pattern[0] == '%' && pattern[1] && strchr("ntp%", pattern[1]);
        pattern += is_field;
        if (!is_field || *pattern == '%')
            g_string_append_c(name, *pattern);
        else if (*pattern == 'n')
            g_string_append_printf(name, "%04u", sequence);
        else if (*pattern == 'p')
            g_string_append_printf(name, "%d", pid);
        else
            append_time(name);
    }
    return g_string_free(name, false);
}
