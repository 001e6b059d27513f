#include "formats/id_map.h"
#include "formats/pprof.h"
#include "formats/read.h"

#include <inttypes.h>
#include <math.h>
#include <pprof.pb-c.h>
#include <string.h>

// A small file can refer to a long string or a deeply inlined location without end, so decoding
// and expanding are each given a budget: this much, plus some for every byte of the file.
#define BASE_BUDGET ((size_t)64 << 20)
#define MOST_MEMORY ((size_t)6 << 30)
enum {
    BUDGET_PER_BYTE = 40
};

struct reader {
    const char *name;
    struct error *err;
    bool failed; // After a failure, lookups give harmless values until the entry is done.
    size_t memory_left, work_left;
    ProtobufCAllocator allocator;
    Pprof__Profile *file;
    struct profile *profile;
    const char **strings;
    struct id_map mappings, functions, locations;
    double magnitude[PROFILE_MAX_VALUES];
    const char *one_in; // What the next samples have of a PPROF_ONE_IN comment, or NULL.
};

static void refuse(struct reader *reader, const char *problem)
{
    if (!reader->failed)
        fail(
            reader->err, 0,
            "only folded stacks and pprof files can be read; if it is one, copy or record it again",
            "%s is damaged, or no profile: %s", reader->name, problem);
    reader->failed = true;
}

static bool spend(struct reader *reader, size_t *budget, size_t cost)
{
    if (cost > *budget)
        refuse(reader, "it expands past the limit for a file of its size");
    else
        *budget -= cost;
    return !reader->failed;
}

static void *allocate(void *data, size_t size)
{
    struct reader *reader = data;
    return spend(reader, &reader->memory_left, size) ? malloc(size) : NULL;
}

static void release(void *data G_GNUC_UNUSED, void *memory)
{
    free(memory);
}

static void define(struct reader *reader, struct id_map *ids, uint64_t id, uint32_t ours)
{
    if (id == 0 || !id_map_add(ids, id, ours))
        refuse(reader, "an id is zero or used twice");
}

static const char *string_at(struct reader *reader, int64_t index)
{
    if ((uint64_t)index >= reader->file->n_string_table) {
        refuse(reader, "it refers to a string that it lacks");
        return "";
    }
    ProtobufCBinaryData bytes = reader->file->string_table[index];
    if (bytes.len == 0 || !spend(reader, &reader->work_left, bytes.len / 4))
        return "";
    if (!reader->strings[index]) {
        g_autofree char *text = g_strndup((const char *)bytes.data, bytes.len);
        reader->strings[index] = profile_intern(reader->profile, text);
    }
    return reader->strings[index];
}

static struct value_type read_value_type(struct reader *reader, const Pprof__ValueType *type)
{
    return (struct value_type){profile_intern(reader->profile, string_at(reader, type->type)),
                               profile_intern(reader->profile, string_at(reader, type->unit))};
}

static enum profile_kind recognize_kind(const struct profile *profile)
{
    for (enum profile_kind kind = 0; kind < PROFILE_OTHER; kind++) {
        SCOPED(profile_guard) struct profile *model = profile_create(kind);
        if (profile_has_values_of(profile, model))
            return kind;
    }
    return PROFILE_OTHER;
}

static int64_t plausible(int64_t number)
{
    return number > 0 && (double)number < PROFILE_MAX_MAGNITUDE ? number : 0;
}

static void read_point(struct profile *profile, const char *text)
{
    char *rest;
    struct profile_point point = {.time = plausible(g_ascii_strtoll(text, &rest, 10))};
    point.bytes = plausible(g_ascii_strtoll(rest, &rest, 10));
    point.series = rest + (*rest == ' ');
    profile_add_point(profile, point);
}

static void read_elapsed(struct profile *profile, const char *text)
{
    int64_t elapsed = plausible(g_ascii_strtoll(text, NULL, 10));
    if (profile->duration == 0 && elapsed < profile->start_time) {
        profile->start_time -= elapsed;
        profile->duration = elapsed;
    }
}

static void read_one_in(struct reader *reader, const char *numbers)
{
    size_t count = 0;
    for (const char *cursor = numbers; *cursor; cursor++)
        count += *cursor == ' ';
    // Another program may have added or dropped samples, and kept the comment.
    if (!reader->one_in && count == reader->file->n_sample)
        reader->one_in = numbers;
}

static void read_comment(struct reader *reader, const char *comment)
{
    struct profile *profile = reader->profile;
    if (g_str_has_prefix(comment, PPROF_RECORDING_ID))
        profile->recording_id = profile_intern(profile, comment + strlen(PPROF_RECORDING_ID));
    else if (strcmp(comment, PPROF_SPANS_PROCESSES) == 0)
        profile->spans_processes = true;
    else if (g_str_has_prefix(comment, PPROF_POINT))
        read_point(profile, comment + strlen(PPROF_POINT));
    else if (g_str_has_prefix(comment, PPROF_ELAPSED))
        read_elapsed(profile, comment + strlen(PPROF_ELAPSED));
    else if (g_str_has_prefix(comment, PPROF_ONE_IN " "))
        read_one_in(reader, comment + strlen(PPROF_ONE_IN));
    else
        profile_add_comment(profile, comment);
}

static void read_description(struct reader *reader)
{
    const Pprof__Profile *file = reader->file;
    struct profile *profile = reader->profile;
    if (file->n_sample_type == 0 || file->n_sample_type > PROFILE_MAX_VALUES) {
        refuse(reader, "it does not have from 1 to 8 kinds of value");
        return;
    }
    profile->value_count = (unsigned)file->n_sample_type;
    profile->default_value = profile->value_count - 1;
    const char *default_name = string_at(reader, file->default_sample_type);
    for (unsigned i = 0; i < profile->value_count; i++) {
        profile->value_type[i] = read_value_type(reader, file->sample_type[i]);
        if (profile->value_type[i].name == default_name)
            profile->default_value = i;
    }
    profile->kind = recognize_kind(profile);
    if (file->period_type)
        profile->period_type = read_value_type(reader, file->period_type);
    profile->period = plausible(file->period);
    profile->start_time = plausible(file->time_nanos);
    profile->duration = plausible(file->duration_nanos);
    for (size_t i = 0; i < file->n_comment; i++)
        read_comment(reader, string_at(reader, file->comment[i]));
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *message)
{
    struct profile_mapping mapping = {
        .path = string_at(reader, message->filename),
        .build_id = string_at(reader, message->build_id),
        .start = message->memory_start,
        .end = message->memory_limit,
        .file_offset = message->file_offset,
    };
    define(reader, &reader->mappings, message->id, profile_add_mapping(reader->profile, &mapping));
}

static void read_function(struct reader *reader, const Pprof__Function *message)
{
    struct profile_function function = {
        .name = string_at(reader, message->name ? message->name : message->system_name),
        .system_name = string_at(reader, message->system_name),
        .file = string_at(reader, message->filename),
    };
    define(reader, &reader->functions, message->id,
           profile_add_function(reader->profile, &function));
}

static enum location_kind location_kind(const struct profile *profile,
                                        const struct profile_location *location)
{
    if (location->mapping == PROFILE_NONE)
        return location->line_count == 1 && location->address == 0 ? LOCATION_MARK
                                                                   : LOCATION_NATIVE;
    return strcmp(profile_mapping_at(profile, location->mapping)->path, FRAME_JIT) == 0
               ? LOCATION_JIT
               : LOCATION_NATIVE;
}

static void read_location(struct reader *reader, const Pprof__Location *message)
{
    g_autofree struct profile_line *lines = g_new(struct profile_line, message->n_line);
    for (size_t i = 0; i < message->n_line; i++) {
        lines[i].function = id_map_find(&reader->functions, message->line[i]->function_id);
        lines[i].line = (uint32_t)CLAMP(message->line[i]->line, 0, UINT32_MAX);
        if (lines[i].function == PROFILE_NONE)
            refuse(reader, "it refers to a function that it lacks");
    }
    struct profile_location location = {
        .mapping = id_map_find(&reader->mappings, message->mapping_id),
        .address = message->address,
        .line_count = (uint32_t)message->n_line,
        .line = lines,
    };
    location.kind = location_kind(reader->profile, &location);
    define(reader, &reader->locations, message->id,
           profile_add_location(reader->profile, &location));
}

static uint32_t read_labels(struct reader *reader, const Pprof__Sample *message)
{
    g_autofree struct profile_label *labels = g_new(struct profile_label, message->n_label);
    for (size_t i = 0; i < message->n_label; i++) {
        const Pprof__Label *label = message->label[i];
        labels[i] =
            (struct profile_label){string_at(reader, label->key), string_at(reader, label->str)};
        if (!label->str && label->num) {
            g_autofree char *number = g_strdup_printf("%" PRId64, label->num);
            labels[i].value = profile_intern(reader->profile, number);
        }
    }
    return profile_add_labels(reader->profile, labels, (uint32_t)message->n_label);
}

static uint32_t add_one_in(struct reader *reader, uint32_t labels)
{
    char *rest = NULL;
    int64_t one_in = reader->one_in ? g_ascii_strtoll(reader->one_in, &rest, 10) : 0;
    reader->one_in = rest == reader->one_in ? NULL : rest;
    if (one_in <= 0)
        return labels;
    g_autofree char *number = g_strdup_printf("%" PRId64, one_in);
    return profile_extend_labels(reader->profile, labels,
                                 (struct profile_label){LABEL_ONE_IN, number});
}

static uint32_t read_stack(struct reader *reader, const Pprof__Sample *message)
{
    g_autofree uint32_t *locations = g_new(uint32_t, message->n_location_id);
    size_t frames = 0;
    for (size_t i = 0; i < message->n_location_id; i++) {
        locations[i] = id_map_find(&reader->locations, message->location_id[i]);
        if (locations[i] == PROFILE_NONE)
            refuse(reader, "it refers to a location that it lacks");
        else
            frames += profile_location_at(reader->profile, locations[i])->line_count;
    }
    if (frames > READ_MAX_DEPTH)
        refuse(reader, "a stack has more than " G_STRINGIFY(READ_MAX_DEPTH) " frames");
    spend(reader, &reader->work_left, frames);
    return profile_add_stack(reader->profile, locations, (uint32_t)message->n_location_id);
}

static void add_sample(struct reader *reader, const Pprof__Sample *message)
{
    if (message->n_value != reader->profile->value_count)
        refuse(reader, "a sample has the wrong number of values");
    for (size_t i = 0; i < message->n_value && !reader->failed; i++) {
        reader->magnitude[i] += fabs((double)message->value[i]);
        if (reader->magnitude[i] > PROFILE_MAX_MAGNITUDE)
            refuse(reader, "its total is too large");
    }
    uint32_t stack = read_stack(reader, message),
             labels = add_one_in(reader, read_labels(reader, message));
    if (!reader->failed)
        profile_add_sample(reader->profile, stack, labels, message->value);
}

static void read_sample(struct reader *reader, ProtobufCBinaryData packed)
{
    size_t memory_left = reader->memory_left;
    Pprof__Sample *message = pprof__sample__unpack(&reader->allocator, packed.len, packed.data);
    if (message)
        add_sample(reader, message);
    else
        refuse(reader, "a sample cannot be decoded");
    pprof__sample__free_unpacked(message, &reader->allocator);
    reader->memory_left = memory_left;
}

static void read_tables(struct reader *reader)
{
    const Pprof__Profile *file = reader->file;
    reader->mappings = id_map_make(file->n_mapping);
    reader->functions = id_map_make(file->n_function);
    reader->locations = id_map_make(file->n_location);
    for (size_t i = 0; i < file->n_mapping && !reader->failed; i++)
        read_mapping(reader, file->mapping[i]);
    for (size_t i = 0; i < file->n_function && !reader->failed; i++)
        read_function(reader, file->function[i]);
    for (size_t i = 0; i < file->n_location && !reader->failed; i++)
        read_location(reader, file->location[i]);
    for (size_t i = 0; i < file->n_sample && !reader->failed; i++) {
        read_sample(reader, file->sample[i]);
        g_clear_pointer(&file->sample[i].data, free);
    }
}

// Without a period, folded counts would be nanoseconds.
static void infer_period(struct profile *profile)
{
    if (profile->period == 0 && (profile->kind == PROFILE_CPU || profile->kind == PROFILE_WALL))
        profile->period = plausible(profile_total(profile, VALUE_TIME) /
                                    MAX(profile_total(profile, VALUE_SAMPLES), 1));
}

static void reader_clear(struct reader *reader)
{
    id_map_clear(&reader->mappings);
    id_map_clear(&reader->functions);
    id_map_clear(&reader->locations);
    g_free(reader->strings);
    pprof__profile__free_unpacked(reader->file, &reader->allocator);
    profile_destroy(reader->profile);
}

struct profile *pprof_read(GBytes *content, const char *name, struct error *err)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(content, &size);
    size_t budget = MIN(BASE_BUDGET + BUDGET_PER_BYTE * size, MOST_MEMORY);
    SCOPED(reader_clear)
    struct reader reader = {name, err, .memory_left = budget, .work_left = budget,
                            .allocator = {allocate, release, &reader}};
    reader.file = pprof__profile__unpack(&reader.allocator, size, bytes);
    g_bytes_unref(content);
    if (!reader.file || reader.file->n_string_table == 0 || reader.file->string_table[0].len > 0) {
        refuse(&reader, "it is not text, and cannot be decoded as pprof");
        return NULL;
    }
    reader.profile = profile_create(PROFILE_OTHER);
    reader.strings = g_new0(const char *, reader.file->n_string_table);
    read_description(&reader);
    read_tables(&reader);
    if (reader.failed)
        return NULL;
    infer_period(reader.profile);
    return g_steal_pointer(&reader.profile);
}
