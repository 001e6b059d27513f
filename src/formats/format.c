#include "formats/format.h"

#include "formats/pprof.h"

#include <string.h>

static void write_as_pprof(const struct document *document, FILE *stream)
{
    pprof_write(document->measure.profile, stream);
}

static const struct format FORMATS[] = {
    {"folded", {".folded", ".collapsed"}, folded_write, .compares = true},
    {"pprof",
     {".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof"},
     write_as_pprof,
     .is_binary = true,
     .keeps_files = true,
     .keeps_negative = true},
    {"html", {".html", ".htm"}, html_write, .keeps_files = true, .compares = true},
    {"svg", {".svg"}, svg_write, .compares = true},
    {"speedscope", {".json"}, speedscope_write, .keeps_files = true},
    {"text", {".txt"}, text_write, .keeps_negative = true, .compares = true},
    {"markdown", {".md"}, markdown_write, .keeps_negative = true, .compares = true},
};

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (strcmp(FORMATS[i].name, name) == 0)
            return &FORMATS[i];
    }
    return NULL;
}

const struct format *format_of_path(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(FORMATS[i].extensions); j++) {
            if (FORMATS[i].extensions[j] && g_str_has_suffix(lower, FORMATS[i].extensions[j]))
                return &FORMATS[i];
        }
    }
    return NULL;
}

struct view *document_view(const struct document *document, struct view_options options)
{
    return document->before.profile ? compare_view(options, document->before, document->measure)
                                    : view_create(&options, &document->measure, 1);
}

char *document_title(const struct document *document)
{
    const struct profile *profile = document->measure.profile;
    const char *program = profile->mappings->len ? profile_mapping_at(profile, 0)->path : "";
    g_autofree char *subject = *program && !document->before.profile ? g_path_get_basename(program)
                                                                     : g_strdup(document->title);
    GString *title = g_string_new(document->before.profile ? "profile difference" : "profile");
    if (!measure_lacks_unit(profile))
        g_string_prepend(g_string_prepend_c(title, ' '), measure_kind_name(profile));
    if (subject)
        g_string_append_printf(title, "%s %s", document->before.profile ? ":" : " of", subject);
    title->str[0] = g_ascii_toupper(title->str[0]);
    return g_string_free(title, false);
}
