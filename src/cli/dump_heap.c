#include "cli/dump_heap.h"

#include "base/quantity.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "recording/heap_dump.h"
#include "recording/signals.h"

#include <errno.h>
#include <jansson.h>

static void print_amount(FILE *stream, const char *title, int64_t bytes)
{
    fprintf(stream, "%-11s%s\n", title,
            bytes == TOTAL_UNAVAILABLE ? "unavailable" : quantity_bytes(bytes).text);
}

static void print_text(const void *content, FILE *stream)
{
    const struct heap_dump *dump = content;
    g_autofree char *name = text_printable(dump->name.text);
    g_autofree char *allocator = text_printable(dump->totals.allocator);
    fprintf(stream, "%-11s%d (%s)\n%-11s%s\n", "process", dump->pid, name, "allocator", allocator);
    print_amount(stream, "in use", dump->totals.in_use);
    print_amount(stream, "free", dump->totals.free);
    print_amount(stream, "resident", dump->resident.total);
    print_amount(stream, "anonymous", dump->resident.anonymous);
}

static json_t *json_amount(int64_t bytes)
{
    return bytes == TOTAL_UNAVAILABLE ? json_null() : json_integer(bytes);
}

static void print_json(const void *content, FILE *stream)
{
    const struct heap_dump *dump = content;
    g_autofree char *name = text_printable(dump->name.text);
    g_autofree char *allocator = text_printable(dump->totals.allocator);
    json_auto_t *object = json_pack(
        "{s:i, s:s, s:s, s:o, s:o, s:o, s:o}", "pid", dump->pid, "process", name, "allocator",
        allocator, "in_use_bytes", json_amount(dump->totals.in_use), "free_bytes",
        json_amount(dump->totals.free), "rss_bytes", json_amount(dump->resident.total),
        "anonymous_bytes", json_amount(dump->resident.anonymous));
    json_dumpf(object, stream, JSON_INDENT(2));
    fputc('\n', stream);
}

int dump_heap(pid_t pid, bool trust_seccomp, bool json, const char *path)
{
    struct error err;
    struct heap_dump dump;
    if (!destination_check(path, false, &err) || !heap_dump_take(pid, trust_seccomp, &dump, &err))
        return message_error(&err);
    signals_give_back();
    if (!destination_write(path, json ? print_json : print_text, &dump, &err) &&
        err.errnum != EPIPE)
        return message_error(&err);
    return STATUS_DONE;
}
