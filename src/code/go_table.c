/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's src/runtime. */
#include "code/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

// In 8-byte words.
enum header_word {
    HEADER_FUNCTION_COUNT = 1,
    HEADER_NAMES = 4,
    HEADER_UNITS,
    HEADER_FILES,
    HEADER_STEPS,
    HEADER_FUNCTIONS,
};
enum module_word {
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
};

// In bytes.
enum function_field {
    FUNCTION_NAME = 4,
    FUNCTION_FILE_STEPS = 20,
    FUNCTION_LINE_STEPS = 24,
    FUNCTION_STEP_TABLE_COUNT = 28,
    FUNCTION_UNIT = 32,
    FUNCTION_SIZE_1_18 = 40,
    FUNCTION_SIZE_1_20 = 44,
};

enum {
    STEP_TABLE_INLINE_INDEX = 2,
    DATA_INLINED_CALLS = 3,
};

static uint64_t word_at(struct span span, unsigned word)
{
    return span_u64(span, word * sizeof(uint64_t));
}

static bool is_header(struct span bytes)
{
    uint32_t magic = span_u32(bytes, 0);
    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
           (span_u32(bytes, 4) & 0xff00ffff) == 0x08000000 && word_at(bytes, HEADER_NAMES) < 256;
}

/** The runtime's record of the module begins with pointers to the table and to its names. */
static struct span find_module(const struct elf_view *view)
{
    const struct elf_section *own = elf_view_section(view, ".go.module");
    const struct elf_section *section = own ? own : elf_view_section(view, ".noptrdata");
    for (size_t at = 0; section && at < section->content.size; at += sizeof(uint64_t)) {
        struct span module = span_from(section->content, at);
        uint64_t table = word_at(module, 0), names = word_at(module, MODULE_NAMES) - table;
        if (names > 0 && names < 256 && is_header(elf_view_at(view, table)) &&
            word_at(elf_view_at(view, table), HEADER_NAMES) == names)
            return module;
    }
    return (struct span){0};
}

struct go_table go_table_read(const struct elf_view *view)
{
    struct span module = find_module(view);
    if (!module.size)
        return (struct go_table){0};
    struct span header = elf_view_at(view, word_at(module, 0));
    bool is_1_20 = span_u32(header, 0) == MAGIC_1_20;
    struct go_table table = {
        .function_count = word_at(header, HEADER_FUNCTION_COUNT),
        .text = word_at(module, MODULE_TEXT),
        .instruction_size = span_u32(header, 6) & 0xff,
        .has_start_lines = is_1_20,
        .names = span_from(header, word_at(header, HEADER_NAMES)),
        .units = span_from(header, word_at(header, HEADER_UNITS)),
        .files = span_from(header, word_at(header, HEADER_FILES)),
        .steps = span_from(header, word_at(header, HEADER_STEPS)),
        .functions = span_from(header, word_at(header, HEADER_FUNCTIONS)),
        .function_data = elf_view_at(
            view, word_at(module, is_1_20 ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18)),
    };
    return table.function_count < table.functions.size / 8 ? table : (struct go_table){0};
}

/** `functions` begins with pairs: where a function's code is, and where its record. */
static uint64_t start_of(const struct go_table *table, uint64_t index)
{
    return table->text + span_u32(table->functions, index * 8);
}

static struct span record_of(const struct go_table *table, uint64_t index)
{
    return span_from(table->functions, span_u32(table->functions, index * 8 + 4));
}

/** Empty unless a name begins there, which catches a layout that we do not know. */
static const char *name_at(const struct go_table *table, uint32_t offset)
{
    bool begins = offset == 0 || !(span_u32(table->names, offset - 1) & 0xff);
    return begins ? span_string(table->names, offset) : "";
}

struct symbol go_table_function(const struct go_table *table, uint64_t index)
{
    uint64_t start = start_of(table, index), end = start_of(table, index + 1);
    return (struct symbol){name_at(table, span_u32(record_of(table, index), FUNCTION_NAME)), start,
                           end > start ? end - start : 0};
}

static uint32_t take_varint(struct span *bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0; bytes->size && shift < 32; shift += 7) {
        uint8_t byte = *bytes->bytes;
        *bytes = span_from(*bytes, 1);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

/** Steps are pairs: a change of the value, and how far it then holds. UINT32_MAX is none. */
static uint32_t value_at(const struct go_table *table, uint32_t steps_offset, uint64_t code_offset)
{
    struct span steps = steps_offset ? span_from(table->steps, steps_offset) : (struct span){0};
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; steps.size;) {
        uint32_t change = take_varint(&steps);
        if (!change && end)
            break;
        value += -(change & 1) ^ change >> 1;
        end += (uint64_t)take_varint(&steps) * table->instruction_size;
        if (code_offset < end)
            return value;
    }
    return UINT32_MAX;
}

static struct source_frame frame_at(const struct go_table *table, struct span record,
                                    const char *name, uint64_t code_offset)
{
    uint32_t file = value_at(table, span_u32(record, FUNCTION_FILE_STEPS), code_offset);
    uint32_t line = value_at(table, span_u32(record, FUNCTION_LINE_STEPS), code_offset);
    if (file == UINT32_MAX || line == UINT32_MAX)
        return (struct source_frame){name, ""};
    uint64_t entry = ((uint64_t)span_u32(record, FUNCTION_UNIT) + file) * 4;
    return (struct source_frame){name, span_string(table->files, span_u32(table->units, entry)),
                                 line};
}

/** Returns the place in the function itself that the inlined calls stand for. */
static uint64_t add_inlined(const struct go_table *table, struct span record, uint64_t code_offset,
                            struct source_frames *frames)
{
    bool is_new = table->has_start_lines;
    unsigned size = is_new ? FUNCTION_SIZE_1_20 : FUNCTION_SIZE_1_18;
    uint64_t step_tables = span_u32(record, FUNCTION_STEP_TABLE_COUNT);
    if (step_tables <= STEP_TABLE_INLINE_INDEX ||
        span_u32(record, size - 4) >> 24 <= DATA_INLINED_CALLS)
        return code_offset;
    uint32_t steps = span_u32(record, size + STEP_TABLE_INLINE_INDEX * 4);
    struct span calls = span_from(table->function_data,
                                  span_u32(record, size + (step_tables + DATA_INLINED_CALLS) * 4));
    uint64_t at = code_offset;
    for (uint32_t index; (index = value_at(table, steps, at)) != UINT32_MAX;) {
        struct span call = span_from(calls, (uint64_t)index * (is_new ? 16 : 20));
        const char *name = name_at(table, span_u32(call, is_new ? 4 : 12));
        if (!call.size || !*name || (is_new && span_u32(call, 0) >> 8) ||
            frames->count == MAX_INLINE_DEPTH - 1) {
            frames->count = 0;
            return UINT64_MAX;
        }
        frames->frame[frames->count++] = frame_at(table, record, name, at);
        at = span_u32(call, is_new ? 8 : 16);
    }
    return at;
}

void go_table_frames(const struct go_table *table, uint64_t address, struct source_frames *frames)
{
    frames->count = 0;
    uint64_t low = 0, high = table->function_count;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (start_of(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct symbol function = low ? go_table_function(table, low - 1) : (struct symbol){0};
    if (address - function.start >= function.size || !*function.name)
        return;
    struct span record = record_of(table, low - 1);
    uint64_t at = add_inlined(table, record, address - function.start, frames);
    frames->frame[frames->count++] = frame_at(table, record, function.name, at);
}
