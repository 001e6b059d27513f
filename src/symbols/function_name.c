#include "symbols/function_name.h"

#include "profile/profile.h"

#include <inttypes.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    MAX_MANGLED = 8192,       // The demangler's stack grows with the name.
    MAX_DEMANGLED = 64 << 10, // Back references let a short name stand for gigabytes.
};

struct demangling {
    GString *text;
    jmp_buf too_long;
};

static void collect(const char *piece, size_t length, void *data)
{
    struct demangling *demangling = data;
    if (demangling->text->len + length > MAX_DEMANGLED)
        longjmp(demangling->too_long, 1);
    g_string_append_len(demangling->text, piece, (gssize)length);
}

/** The demangler keeps those of an enclosing function: `sort(int*) const::{lambda()#1}`. */
static void drop_enclosing_parameters(GString *text)
{
    size_t open = 0, depth = 0;
    for (size_t at = 0; at < text->len; at++) {
        if (text->str[at] == '(' && depth++ == 0)
            open = at;
        if (text->str[at] != ')' || depth == 0 || --depth > 0)
            continue;
        size_t end = at + 1 + (g_str_has_prefix(text->str + at, ") const") ? strlen(" const") : 0);
        // `(anonymous namespace)::` follows no name.
        if (open > 0 && !strchr(": <(", text->str[open - 1]) &&
            g_str_has_prefix(text->str + end, "::")) {
            g_string_erase(text, (gssize)open, (gssize)(end - open));
            at = open;
        }
    }
}

static bool demangle(const char *name, bool full, GString *text)
{
    struct demangling demangling = {text};
    if (!function_name_is_mangled(name) || strlen(name) > MAX_MANGLED)
        return false;
    if (setjmp(demangling.too_long))
        return false;
    // Rust's old mangling is valid C++ too.
    if (rust_demangle_callback(name, full ? DMGL_VERBOSE : 0, collect, &demangling))
        return true;
    g_string_truncate(text, 0);
    // The limit refuses any name of more than 1,024 bytes, and templates make many.
    int options = DMGL_NO_RECURSE_LIMIT | (full ? DMGL_PARAMS | DMGL_ANSI : 0);
    if (!cplus_demangle_v3_callback(name, options, collect, &demangling))
        return false;
    if (!full)
        drop_enclosing_parameters(text);
    return true;
}

/** Where the marks begin that GCC and LLVM put on the parts and copies of a function. */
static size_t suffix_start(const char *name)
{
    static const char *const marks[] = {"cold",        "isra",       "part",   "constprop",
                                        "lto_priv",    "localalias", "llvm",   "clone",
                                        "specialized", "__uniq",     "__part", NULL};
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        g_autofree char *word = g_strndup(dot + 1, strcspn(dot + 1, "."));
        bool is_counter = *word && dot == strchr(name, '.') && !dot[1 + strspn(word, "0123456789")];
        // Rust's old mangling writes `::` as `..`.
        if (dot > name && dot[-1] != '.' && (is_counter || g_strv_contains(marks, word)))
            return (size_t)(dot - name);
    }
    return strlen(name);
}

char *function_name_tidy(const char *linkage_name, bool full)
{
    const char *version = *linkage_name ? strchrnul(linkage_name + 1, '@') : linkage_name;
    g_autofree char *bare = g_strndup(linkage_name, (size_t)(version - linkage_name));
    size_t length = suffix_start(bare);
    bare[length] = '\0';

    GString *text = g_string_new(NULL);
    if (!demangle(bare, full, text))
        g_string_assign(text, bare);
    if (full)
        g_string_append(text, linkage_name + length);
    else if (strcmp(version, "@plt") == 0)
        g_string_append(text, version);
    return g_string_free(text, false);
}

bool function_name_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

char *function_name_for_offset(const char *path, uint64_t offset)
{
    const char *slash = strrchr(path, '/');
    return g_strdup_printf("%s+0x%" PRIx64, slash ? slash + 1 : path, offset);
}

bool function_name_is_unnamed(const char *name)
{
    const char *plus = strrchr(name, '+');
    if (plus && g_str_has_prefix(plus, "+0x") && plus[3])
        return !plus[3 + strspn(plus + 3, "0123456789abcdef")];
    return strcmp(name, FRAME_JIT) == 0 || strcmp(name, FRAME_UNKNOWN) == 0;
}
