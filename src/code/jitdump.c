/* As in tools/perf/Documentation/jitdump-specification.txt of Linux. Records are not aligned. */
#include "code/jit_format.h"

#include <glib.h>

enum {
    MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    FILE_LENGTH_AT = 8,
    FILE_FLAGS_AT = 32,
    ARCH_TIMESTAMP = 1,

    CODE_LOAD = 0,
    CODE_MOVE = 1,

    HEADER_SIZE = 16,
    LENGTH_AT = 4,
    TIME_AT = 8,

    LOAD_ADDRESS_AT = 32,
    LOAD_SIZE_AT = 40,
    LOAD_NAME_AT = 56,

    MOVE_FROM_AT = 32,
    MOVE_TO_AT = 40,
    MOVE_SIZE_AT = 48,
    MOVE_SIZE = 64,
};

static struct jit_record parse_file_header(struct span bytes)
{
    if (bytes.size < FILE_HEADER_SIZE)
        return (struct jit_record){JIT_RECORD_UNFINISHED};
    uint32_t length = span_u32(bytes, FILE_LENGTH_AT);
    bool is_valid = span_u32(bytes, 0) == MAGIC && length >= FILE_HEADER_SIZE;
    return (struct jit_record){is_valid ? JIT_RECORD_OTHER : JIT_RECORD_DAMAGED, length,
                               .other_clock = span_u64(bytes, FILE_FLAGS_AT) & ARCH_TIMESTAMP};
}

/** The name is enough: a buffered writer may hold back the code after it for a long time. */
static enum jit_record_kind parse_load(struct span bytes, struct jit_record *record)
{
    struct span name = span_from(bytes, LOAD_NAME_AT);
    size_t length = name.size ? strnlen((const char *)name.bytes, name.size) : 0;
    if (length == name.size && length < JIT_MAX_NAME)
        return bytes.size < record->length ? JIT_RECORD_UNFINISHED : JIT_RECORD_DAMAGED;
    uint64_t size = span_u64(bytes, LOAD_SIZE_AT);
    record->start = span_u64(bytes, LOAD_ADDRESS_AT);
    record->size = (uint32_t)size;
    record->name = (struct span){name.bytes, MIN(length, JIT_MAX_NAME)};
    return size <= UINT32_MAX ? JIT_RECORD_CODE : JIT_RECORD_OTHER;
}

static enum jit_record_kind parse_move(struct span bytes, struct jit_record *record)
{
    if (bytes.size < MOVE_SIZE)
        return record->length < MOVE_SIZE ? JIT_RECORD_DAMAGED : JIT_RECORD_UNFINISHED;
    record->moved_from = span_u64(bytes, MOVE_FROM_AT);
    record->start = span_u64(bytes, MOVE_TO_AT);
    record->size = span_u32(bytes, MOVE_SIZE_AT);
    return JIT_RECORD_MOVE;
}

static struct jit_record parse_record(struct span bytes, uint64_t offset)
{
    if (offset == 0)
        return parse_file_header(bytes);
    if (bytes.size < HEADER_SIZE)
        return (struct jit_record){JIT_RECORD_UNFINISHED};
    struct jit_record record = {.length = span_u32(bytes, LENGTH_AT),
                                .time = (int64_t)span_u64(bytes, TIME_AT)};
    uint32_t type = span_u32(bytes, 0);
    bytes.size = MIN(bytes.size, record.length);
    record.kind = record.length < HEADER_SIZE ? JIT_RECORD_DAMAGED
                  : type == CODE_LOAD         ? parse_load(bytes, &record)
                  : type == CODE_MOVE         ? parse_move(bytes, &record)
                                              : JIT_RECORD_OTHER;
    return record;
}

static char *copy_name(struct span bytes G_GNUC_UNUSED, const struct jit_record *record)
{
    return g_strndup((const char *)record->name.bytes, record->name.size);
}

const struct jit_format jitdump_format = {"jitdump", parse_record, copy_name};
