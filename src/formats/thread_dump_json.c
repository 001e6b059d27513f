#include "formats/thread_dump.h"

#include <inttypes.h>
#include <jansson.h>

static void set_text(json_t *object, const char *key, const char *bytes)
{
    g_autofree char *text = bytes && *bytes ? g_utf8_make_valid(bytes, -1) : NULL;
    json_object_set_new(object, key, text ? json_string(text) : json_null());
}

static json_t *describe_frame(const struct profile *profile,
                              const struct profile_location *location, uint32_t index)
{
    const struct profile_line *line = &location->line[index];
    const struct profile_function *function = profile_function_at(profile, line->function);
    json_t *frame = json_object();
    set_text(frame, "function", function->name);
    set_text(frame, "module",
             location->mapping == PROFILE_NONE
                 ? NULL
                 : profile_mapping_at(profile, location->mapping)->path);
    set_text(frame, "file", function->file);
    json_object_set_new(frame, "line", line->line ? json_integer(line->line) : json_null());
    json_object_set_new(frame, "inlined", json_boolean(index + 1 < location->line_count));
    return frame;
}

static json_t *describe_stack(const struct profile *profile, uint32_t id)
{
    json_t *frames = json_array();
    const struct profile_stack *stack = profile_stack_at(profile, id);
    for (uint32_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location =
            profile_location_at(profile, stack->location[level]);
        for (uint32_t index = 0; index < location->line_count; index++)
            json_array_append_new(frames, describe_frame(profile, location, index));
    }
    return frames;
}

static json_t *describe_thread(const struct profile *stacks, const struct dumped_thread *thread)
{
    json_t *object = json_pack("{si}", "tid", thread->tid);
    set_text(object, "name", thread->name.text);
    set_text(object, "state",
             thread->was_read
                 ? activity_describe(&(struct activity){thread->activity.kind, {.number = -1}}).text
                 : "unreadable");
    const struct syscall *call = &thread->activity.call;
    if (thread->was_read && call->number >= 0) {
        set_text(object, "syscall", syscall_name(call).text);
        uint64_t futex;
        int fd;
        if (syscall_futex(call, &futex))
            json_object_set_new(object, "futex", json_sprintf("0x%" PRIx64, futex));
        if (syscall_descriptor(call, &fd)) {
            json_object_set_new(object, "descriptor", json_integer(fd));
            set_text(object, "descriptor_file", thread->file);
        }
    }
    json_object_set_new(object, "frames",
                        thread->was_read ? describe_stack(stacks, thread->stack) : json_array());
    return object;
}

void thread_dump_write_json(const struct thread_dump *dump, FILE *stream)
{
    json_t *processes = json_array(), *threads = NULL;
    for (unsigned index = 0; index < dump->threads->len; index++) {
        const struct dumped_thread *thread =
            &g_array_index(dump->threads, struct dumped_thread, index);
        if (index == 0 || thread[-1].pid != thread->pid) {
            json_t *process = json_pack("{si}", "pid", thread->pid);
            set_text(process, "name", thread->process_name.text);
            threads = json_array();
            json_object_set_new(process, "threads", threads);
            json_array_append_new(processes, process);
        }
        json_array_append_new(threads, describe_thread(dump->stacks, thread));
    }
    json_auto_t *document = json_pack("{so}", "processes", processes);
    // As escapes, no character from the target can act on a terminal.
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    fputc('\n', stream);
}
