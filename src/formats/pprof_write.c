#include "formats/pprof.h"

#include "base/text.h"
#include "formats/gzip.h"
#include "profile/table.h"

#include <inttypes.h>
#include <pprof.pb-c.h>
#include <string.h>

/*
 * Protobuf messages that follow one another read as one, so each entry is sent at once as a
 * profile that holds nothing else. An id in the file is ours plus one.
 */
struct writer {
    ProtobufCBuffer buffer; // First, so that `append` can find the rest.
    struct gzip_writer *gzip;
    const struct profile *profile;
    bool is_instant;
    struct table *strings;
    GHashTable *indexes; // From an interned string to its index.
};

#define SEND(writer, ...)                                                                          \
    pprof__profile__pack_to_buffer(                                                                \
        &(Pprof__Profile){PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__},      \
        &(writer)->buffer)

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    gzip_write(((struct writer *)buffer)->gzip, bytes, size);
}

// Readers in other languages refuse a string that is not UTF-8, and pprof prints names as they are.
static int64_t index_text(struct writer *writer, const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    struct table_row row = table_add(writer->strings, text, strlen(text), 0);
    if (row.fresh)
        SEND(writer, .n_string_table = 1,
             .string_table = &(ProtobufCBinaryData){strlen(text), (uint8_t *)text});
    return row.id;
}

static int64_t index_of(struct writer *writer, const char *interned)
{
    void *index;
    if (!g_hash_table_lookup_extended(writer->indexes, interned, NULL, &index)) {
        index = GSIZE_TO_POINTER(index_text(writer, interned));
        g_hash_table_insert(writer->indexes, (void *)(uintptr_t)interned, index);
    }
    return (int64_t)GPOINTER_TO_SIZE(index);
}

static Pprof__ValueType value_type_of(struct writer *writer, struct value_type type)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = index_of(writer, type.name);
    message.unit = index_of(writer, type.unit);
    return message;
}

static void send_comment(struct writer *writer, const char *text)
{
    int64_t index = index_text(writer, text);
    SEND(writer, .n_comment = 1, .comment = &index);
}

static void send_description(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    for (unsigned i = 0; i < profile->value_count; i++) {
        Pprof__ValueType type = value_type_of(writer, profile->value_type[i]), *types = &type;
        SEND(writer, .n_sample_type = 1, .sample_type = &types);
    }
    Pprof__ValueType period_type = value_type_of(writer, profile->period_type);
    int64_t shown = index_of(writer, profile->value_type[profile->default_value].name);
    int64_t elapsed = writer->is_instant ? profile->duration : 0;
    SEND(writer, .time_nanos = profile->start_time + elapsed,
         .duration_nanos = profile->duration - elapsed, .period_type = &period_type,
         .period = profile->period, .default_sample_type = shown);
}

static void send_comments(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    for (unsigned i = 0; i < profile->comments->len; i++)
        send_comment(writer, profile->comments->pdata[i]);
    g_autofree char *recording = g_strconcat(PPROF_RECORDING_ID, profile->recording_id, NULL);
    if (*profile->recording_id)
        send_comment(writer, recording);
    g_autofree char *elapsed = g_strdup_printf(PPROF_ELAPSED "%" PRId64, profile->duration);
    if (writer->is_instant)
        send_comment(writer, elapsed);
    if (profile->spans_processes)
        send_comment(writer, PPROF_SPANS_PROCESSES);
    for (unsigned i = 0; i < profile->timeline->len; i++) {
        struct profile_point point = g_array_index(profile->timeline, struct profile_point, i);
        g_autofree char *text = g_strdup_printf(PPROF_POINT "%" PRId64 " %" PRId64 " %s",
                                                point.time, point.bytes, point.series);
        send_comment(writer, text);
    }
}

static void send_mapping(struct writer *writer, uint32_t id)
{
    const struct profile_mapping *mapping = profile_mapping_at(writer->profile, id);
    Pprof__Mapping message = PPROF__MAPPING__INIT, *messages = &message;
    message.id = id + 1;
    message.memory_start = mapping->start;
    message.memory_limit = mapping->end;
    message.file_offset = mapping->file_offset;
    message.filename = index_of(writer, mapping->path);
    message.build_id = index_of(writer, mapping->build_id);
    // Or pprof would name the code again, from whatever is at that path by then.
    message.has_functions = message.has_filenames = true;
    message.has_line_numbers = message.has_inline_frames = true;
    SEND(writer, .n_mapping = 1, .mapping = &messages);
}

static void send_function(struct writer *writer, uint32_t id)
{
    const struct profile_function *function = profile_function_at(writer->profile, id);
    Pprof__Function message = PPROF__FUNCTION__INIT, *messages = &message;
    message.id = id + 1;
    message.name = index_of(writer, function->name);
    message.system_name = index_of(writer, function->system_name);
    message.filename = index_of(writer, function->file);
    SEND(writer, .n_function = 1, .function = &messages);
}

static void send_location(struct writer *writer, uint32_t id)
{
    const struct profile_location *location = profile_location_at(writer->profile, id);
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, location->line_count);
    g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, location->line_count);
    for (uint32_t i = 0; i < location->line_count; i++) {
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = location->line[i].function + 1;
        lines[i].line = location->line[i].line;
    }
    Pprof__Location message = PPROF__LOCATION__INIT, *messages = &message;
    message.id = id + 1;
    message.mapping_id = location->mapping == PROFILE_NONE ? 0 : location->mapping + 1;
    message.address = location->address;
    message.n_line = location->line_count;
    message.line = pointers;
    SEND(writer, .n_location = 1, .location = &messages);
}

/** The label's value if it has this key and is a quantity. Otherwise 0. */
static int64_t number_in(struct profile_label label, const char *key)
{
    gint64 number = 0;
    if (strcmp(label.key, key) == 0)
        g_ascii_string_to_signed(label.value, 10, 1, INT64_MAX, &number, NULL);
    return number;
}

/** Returns its LABEL_ONE_IN, which is not sent with it, or 0. */
static int64_t send_sample(struct writer *writer, const struct profile_sample *sample)
{
    const struct profile_stack *stack = profile_stack_at(writer->profile, sample->stack);
    g_autofree uint64_t *locations = g_new(uint64_t, stack->depth);
    for (uint32_t i = 0; i < stack->depth; i++)
        locations[i] = stack->location[i] + 1;
    const struct profile_labels *set = profile_labels_at(writer->profile, sample->labels);
    g_autofree Pprof__Label *labels = g_new(Pprof__Label, set->count);
    g_autofree Pprof__Label **pointers = g_new(Pprof__Label *, set->count);
    size_t sent = 0;
    int64_t one_in = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        if (!one_in && (one_in = number_in(set->label[i], LABEL_ONE_IN)))
            continue;
        Pprof__Label *label = &labels[sent];
        pprof__label__init(pointers[sent++] = label);
        label->key = index_of(writer, set->label[i].key);
        label->num = number_in(set->label[i], "bytes"); // As in Go's heap profiles.
        label->str = label->num ? 0 : index_of(writer, set->label[i].value);
    }
    int64_t values[PROFILE_MAX_VALUES];
    memcpy(values, sample->value, writer->profile->value_count * sizeof *values);

    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.n_location_id = stack->depth;
    message.location_id = locations;
    message.n_value = writer->profile->value_count;
    message.value = values;
    message.n_label = sent;
    message.label = pointers;
    g_autofree uint8_t *packed = g_malloc(pprof__sample__get_packed_size(&message));
    size_t size = pprof__sample__pack(&message, packed);
    SEND(writer, .n_sample = 1, .sample = &(ProtobufCBinaryData){size, packed});
    return one_in;
}

static void send_samples(struct writer *writer, FILE *stream)
{
    const struct profile *profile = writer->profile;
    g_autoptr(GString) noise = g_string_new(PPROF_ONE_IN);
    bool has_noise = false;
    for (uint32_t id = 0; id < profile->samples->len && !ferror(stream); id++) {
        int64_t one_in = send_sample(writer, profile_sample_at(profile, id));
        has_noise |= one_in > 0;
        if (one_in)
            g_string_append_printf(noise, " %" PRId64, one_in);
        else
            g_string_append(noise, " 0");
    }
    if (has_noise)
        send_comment(writer, noise->str);
}

static void write_file(const struct profile *profile, bool is_instant, FILE *stream)
{
    SCOPED(table_guard) struct table *strings = table_create();
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct writer writer = {{append}, gzip_begin(stream), profile, is_instant, strings, indexes};
    index_text(&writer, "");
    send_description(&writer);
    send_comments(&writer);
    for (uint32_t id = 0; id < profile->mappings->len; id++)
        send_mapping(&writer, id);
    for (uint32_t id = 0; id < profile->functions->len; id++)
        send_function(&writer, id);
    for (uint32_t id = 0; id < profile->locations->len; id++)
        send_location(&writer, id);
    send_samples(&writer, stream);
    gzip_finish(writer.gzip);
}

void pprof_write(const struct profile *profile, FILE *stream)
{
    write_file(profile, false, stream);
}

void pprof_write_instant(const struct profile *profile, FILE *stream)
{
    write_file(profile, true, stream);
}
