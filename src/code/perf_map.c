/* `START SIZE NAME` on each line, in hexadecimal. */
#include "code/jit_format.h"

#include <glib.h>

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/** Reads a number and the blanks after it. The line's newline stops every loop here. */
static bool take_hex(const uint8_t **cursor, uint64_t *number)
{
    const uint8_t *at = *cursor;
    if (at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    const uint8_t *digits = at;
    uint64_t value = 0;
    for (; g_ascii_isxdigit(*at) && !(value >> 60); at++)
        value = value << 4 | (uint64_t)((*at & 0xf) + (*at >> 6) * 9);
    if (at == digits || !is_blank(*at))
        return false;
    while (is_blank(*at))
        at++;
    *cursor = at;
    *number = value;
    return true;
}

static struct jit_record parse_line(struct span bytes, uint64_t offset)
{
    const uint8_t *at = bytes.bytes, *end = bytes.size ? memchr(at, '\n', bytes.size) : NULL;
    if (!end)
        return (struct jit_record){JIT_RECORD_UNFINISHED};
    struct jit_record record = {JIT_RECORD_OTHER, .length = (uint64_t)(end - at) + 1};
    if (offset == 0 && record.length > 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    while (is_blank(*at))
        at++;
    uint64_t size;
    if (take_hex(&at, &record.start) && take_hex(&at, &size) && size <= UINT32_MAX) {
        record.kind = JIT_RECORD_CODE;
        record.size = (uint32_t)size;
        record.name = (struct span){at, (size_t)(end - at)};
    }
    return record;
}

/** V8 writes the newlines in a name raw, so lines that are no entry continue the one before. */
static char *join_name(struct span bytes, const struct jit_record *record)
{
    size_t start = (size_t)(record->name.bytes - bytes.bytes), end = record->length;
    for (struct jit_record next;
         (next = parse_line(span_from(bytes, end), end)).kind == JIT_RECORD_OTHER;)
        end += next.length;
    return g_strchomp(g_strndup((const char *)record->name.bytes, MIN(end - start, JIT_MAX_NAME)));
}

const struct jit_format perf_map_format = {"perf map", parse_line, join_name};
