#include "base/text.h"

#include <glib.h>
#include <string.h>

char *text_printable(const char *bytes)
{
    char *text = g_utf8_make_valid(bytes, -1);
    char *out = text;
    for (const char *in = text; *in;) {
        if (g_ascii_isprint(*in)) {
            *out++ = *in++;
            continue;
        }
        size_t length = (size_t)(g_utf8_next_char(in) - in);
        if (g_unichar_iscntrl(g_utf8_get_char(in))) {
            *out++ = ' ';
        } else {
            memmove(out, in, length);
            out += length;
        }
        in += length;
    }
    *out = '\0';
    return text;
}
