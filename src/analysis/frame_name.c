#include "analysis/frame_name.h"

#include "base/text.h"

#include <string.h>

char *frame_name_clean(const char *bytes, bool folded)
{
    char *name = text_printable(bytes);
    if (folded)
        g_strstrip(g_strdelimit(name, ";", ':'));
    if (*name)
        return name;
    g_free(name);
    return g_strdup(FRAME_UNKNOWN);
}

// flamegraph.pl would take a space and a number for the first of two counts.
char *frame_name_as_leaf(const char *name)
{
    const char *space = strrchr(name, ' ');
    if (!space || !g_ascii_isdigit(space[1]) || space[1 + strspn(space + 1, "0123456789.")])
        return NULL;
    char *leaf = g_strdup(name);
    leaf[space - name] = '_';
    return leaf;
}

// Read back, the line would be a comment, or lose its first character.
char *frame_name_as_root(const char *name)
{
    return *name == '#' || g_str_has_prefix(name, BYTE_ORDER_MARK) ? g_strconcat("_", name, NULL)
                                                                   : NULL;
}

size_t frame_name_module_length(const char *name)
{
    const char *plus = strrchr(name, '+');
    if (!plus || !g_str_has_prefix(plus, "+0x"))
        return 0;
    size_t digits = strspn(plus + 3, "0123456789abcdef");
    return digits > 0 && plus[3 + digits] == '\0' ? (size_t)(plus - name) : 0;
}

enum frame_kind frame_name_kind(const char *name)
{
    if (g_str_has_suffix(name, "_[j]") || strcmp(name, FRAME_JIT) == 0)
        return FRAME_KIND_JIT;
    if (g_str_has_suffix(name, "_[i]"))
        return FRAME_KIND_INLINED;
    if (g_str_has_suffix(name, "_[k]"))
        return FRAME_KIND_KERNEL;
    if (*name == '[' && g_str_has_suffix(name, "]"))
        return FRAME_KIND_MARK;
    return frame_name_module_length(name) ? FRAME_KIND_UNNAMED : FRAME_KIND_NATIVE;
}

bool frame_name_is_plumbing(const char *name)
{
    static const char *const prefixes[] = {
        "operator new", "std::",   "__gnu_cxx::", "void std::", "alloc::",      "<alloc::",
        "core::",       "<core::", "__rust_",     "__rdl_",     "__libc_start", "_start",
        "start_thread", "__clone", "clone",       "libc.so.6+", "libstdc++.so", "<&"};
    for (size_t index = 0; index < G_N_ELEMENTS(prefixes); index++) {
        if (g_str_has_prefix(name, prefixes[index]))
            return true;
    }
    return false;
}
