#include "formats/json.h"

#include "base/text.h"

#include <glib.h>

json_t *json_printable(const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    return json_string_nocheck(text);
}

json_t *json_printable_take(char *bytes)
{
    g_autofree char *owned = bytes;
    return json_printable(owned);
}

static int write_escaped(const char *text, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", stream);
        else
            putc_unlocked(text[i], stream);
    }
    return 0;
}

void json_write_take(json_t *value, FILE *stream)
{
    json_dump_callback(value, write_escaped, stream,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    json_decref(value);
}

void json_write_number(uint64_t number, bool is_first, FILE *stream)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    if (!is_first)
        putc_unlocked(',', stream);
    while (count > 0)
        putc_unlocked(digits[--count], stream);
}
