#include "symbols/jit_name.h"

#include "symbols/function_name.h"

#include <glib.h>
#include <stdlib.h>

#define V8_KIND "(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):(?:o?[~^*+]'?)?"

/** The first that matches counts. `more` continues `name` after something that is left out. */
static const char *const styles[] = {
    // Node: JS:*inner /app/chain.js:4:15. Both parts may hold spaces, so a path's look decides.
    V8_KIND "(?<name>.*?) (?<file>(?:/|file:|node:|https?:).*?):(?<line>\\d+)(?::\\d+)?",
    V8_KIND "(?<name>.*) (?<file>\\S*?):(?<line>\\d+)(?::\\d+)?",
    V8_KIND "(?<name>.+?)(?:(?:-\\d+)?-(?i:liftoff|turbofan))?",
    // CPython: py::inner:/app/chain.py. The prefix sets it apart from the C frames around it.
    "(?<name>py::[^:]*):(?<file>.*)",
    // Ruby: [JIT] inner@/app/chain.rb:2
    "\\[JIT\\] (?<name>.+?)@(?!@)(?<file>.*):(?<line>\\d+)",
    // PHP: JIT$inner, TRACE-1$inner$5
    "JIT\\$(?<name>[^$].*)",
    "TRACE-[-\\d]+\\$(?<name>.+)\\$\\d+",
    // Erlang: $chain:inner/2, and in a jitdump without the dollar
    "\\$?(?<name>.+:.+/\\d+)(?:-CodeInfoPrologue)?",
    "\\$(?<name>.+::.+)",
    // Julia: julia_inner_38, and its wrapper jfptr_inner_39
    "(?:julia|japi[13])_(?<name>.+)_\\d+",
    "(?<name>(?:jfptr|jlcapi|jlplt|j1|tojlinvoke)_.+)_\\d+",
    // .NET: int32 [chain] Chain::inner(int32)[OptimizedTier1]
    "(?:\\S+ )+?\\[[^] ]*\\] (?<name>[^(]+::[^(]+)\\(.*\\)(?:\\[\\w+\\])?",
    // The JVM: int Chain.inner(int), void Chain$$Lambda$1/0x0000000800c01000.run()
    "\\S+ (?<name>[^ (]+?)(?:\\$\\d+)?[/.]0x[[:xdigit:]]+(?<more>\\.[^ (]+)\\(.*\\)",
    "\\S+ (?<name>[^ (]+\\.[^ (]+)\\(.*\\)",
};

static const GRegex *style_at(size_t index)
{
    static GRegex *compiled[G_N_ELEMENTS(styles)];
    if (g_once_init_enter(&compiled[index])) {
        g_autofree char *whole = g_strconcat("^", styles[index], "\\z", NULL);
        g_once_init_leave(&compiled[index],
                          g_regex_new(whole, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL));
    }
    return compiled[index];
}

static char *part_of(const GMatchInfo *match, const char *part)
{
    char *text = g_match_info_fetch_named(match, part);
    return text ? text : g_strdup("");
}

static struct jit_name from_match(const GMatchInfo *match)
{
    g_autofree char *function = part_of(match, "name"), *more = part_of(match, "more");
    g_autofree char *line = part_of(match, "line");
    struct jit_name name = {.file = part_of(match, "file"),
                            .line = (uint32_t)strtoul(line, NULL, 10)};
    const char *slash = strrchr(name.file, '/'), *file = slash ? slash + 1 : name.file;
    // Only its place tells one anonymous function or module body from the next.
    if (!*function)
        name.function = g_strdup_printf("(anonymous) %s:%u", file, name.line);
    else if (g_str_has_prefix(function, "py::<"))
        name.function = g_strconcat(function, " ", file, NULL);
    else
        name.function = g_strconcat(function, more, NULL);
    return name;
}

struct jit_name jit_name_parse(const char *raw)
{
    if (function_name_is_mangled(raw))
        return (struct jit_name){function_name_tidy(raw, false), g_strdup("")};
    for (size_t index = 0; index < G_N_ELEMENTS(styles); index++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(style_at(index), raw, 0, &match))
            return from_match(match);
    }
    return (struct jit_name){g_strdup(raw), g_strdup("")};
}

void jit_name_clear(struct jit_name *name)
{
    g_free(name->function);
    g_free(name->file);
}
