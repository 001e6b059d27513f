#include "cli/message.h"

#include "base/text.h"
#include "base/warning.h"
#include "cli/command.h"

#include <glib.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

static bool progress_shown;

static void clear_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static void print_line(const char *prefix, const char *text)
{
    clear_progress();
    g_autofree char *printable = text_printable(text);
    fprintf(stderr, "%s%s\n", prefix, printable);
}

static void print_hints(const char *hints)
{
    g_auto(GStrv) lines = g_strsplit(hints, "\n", -1);
    for (char **line = lines; *line; line++)
        print_line("hint: ", *line);
}

void message_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    print_line("sampler: ", text);
}

void message_warning(const char *warning)
{
    g_auto(GStrv) parts = g_strsplit(warning, "\n", 2);
    print_line("sampler: warning: ", parts[0]);
    if (parts[1])
        print_hints(parts[1]);
}

void message_warnings(void)
{
    for (char *warning; (warning = warning_take()); g_free(warning))
        message_warning(warning);
}

int message_error(const struct error *err)
{
    message_warnings();
    if (err->errnum)
        message_note("%s: %s", err->cause, strerror(err->errnum));
    else
        message_note("%s", err->cause);
    print_hints(err->remedy);
    return STATUS_FAILED;
}

void message_progress(const char *format, ...)
{
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    clear_progress();
    fputs(printable, stderr);
    progress_shown = *printable;
}
