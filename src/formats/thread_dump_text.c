#include "base/text.h"
#include "formats/thread_dump.h"

#include <inttypes.h>

/** Threads of one process whose stacks read the same. */
struct group {
    char *frames;
    GPtrArray *threads;
};

static void group_free(void *data)
{
    struct group *group = data;
    g_free(group->frames);
    g_ptr_array_unref(group->threads);
    g_free(group);
}

static void append_text(GString *out, const char *before, const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    g_string_append(g_string_append(out, before), text);
}

static char *describe_stack(const struct profile *profile, uint32_t id, bool lines)
{
    GString *out = g_string_new(NULL);
    const struct profile_stack *stack = profile_stack_at(profile, id);
    for (uint32_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location =
            profile_location_at(profile, stack->location[level]);
        for (const struct profile_line *line = location->line;
             line < location->line + location->line_count; line++) {
            const struct profile_function *function = profile_function_at(profile, line->function);
            append_text(out, "    ", function->name);
            if (lines && *function->file) {
                append_text(out, " at ", function->file);
                g_string_append_printf(out, ":%u", line->line);
            }
            g_string_append_c(out, '\n');
        }
    }
    return g_string_free(out, false);
}

static void append_thread(GString *out, const struct dumped_thread *thread)
{
    g_string_append_printf(out, "  thread %d", thread->tid);
    append_text(out, " (", thread->name.text);
    append_text(out, "): ",
                thread->was_read ? activity_describe(&thread->activity).text : "could not be read");
    const struct syscall *call = &thread->activity.call;
    uint64_t futex;
    int fd;
    if (thread->was_read && thread->activity.kind != ACTIVITY_SLEEP && call->number >= 0)
        append_text(out, " in ", syscall_name(call).text);
    if (thread->was_read && syscall_futex(call, &futex))
        g_string_append_printf(out, " on 0x%" PRIx64, futex);
    if (thread->was_read && syscall_descriptor(call, &fd))
        g_string_append_printf(out, " on descriptor %d", fd);
    if (thread->file)
        append_text(out, ", ", thread->file);
    g_string_append_c(out, '\n');
}

static GPtrArray *group_threads(const struct profile *stacks, const struct dumped_thread *threads,
                                unsigned count, bool lines)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_frames = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct dumped_thread *thread = threads; thread < threads + count; thread++) {
        g_autofree char *frames =
            thread->was_read ? describe_stack(stacks, thread->stack, lines) : g_strdup("");
        struct group *group = g_hash_table_lookup(by_frames, frames);
        if (!group) {
            group = g_new(struct group, 1);
            *group = (struct group){g_steal_pointer(&frames), g_ptr_array_new()};
            g_hash_table_insert(by_frames, group->frames, group);
            g_ptr_array_add(groups, group);
        }
        g_ptr_array_add(group->threads, (void *)(uintptr_t)thread);
    }
    return groups;
}

static void append_process(GString *out, const struct profile *stacks,
                           const struct dumped_thread *threads, unsigned count, bool lines)
{
    g_string_append_printf(out, "%sprocess %d", out->len ? "\n" : "", threads->pid);
    append_text(out, " (", threads->process_name.text);
    g_string_append_printf(out, "), %u thread%s\n", count, count == 1 ? "" : "s");
    g_autoptr(GPtrArray) groups = group_threads(stacks, threads, count, lines);
    for (unsigned index = 0; index < groups->len; index++) {
        const struct group *group = groups->pdata[index];
        g_string_append_c(out, '\n');
        if (group->threads->len > 1)
            g_string_append_printf(out, "  %u threads with the same stack:\n", group->threads->len);
        for (unsigned member = 0; member < group->threads->len; member++)
            append_thread(out, group->threads->pdata[member]);
        g_string_append(out, group->frames);
    }
}

void thread_dump_write_text(const struct thread_dump *dump, bool lines, FILE *stream)
{
    g_autoptr(GString) out = g_string_new(NULL);
    const struct dumped_thread *threads = &g_array_index(dump->threads, struct dumped_thread, 0);
    for (unsigned first = 0, end = 0; first < dump->threads->len; first = end) {
        while (end < dump->threads->len && threads[end].pid == threads[first].pid)
            end++;
        append_process(out, dump->stacks, threads + first, end - first, lines);
    }
    fwrite(out->str, 1, out->len, stream);
}
