#include "formats/format.h"

#include "formats/pprof.h"

#include <string.h>

static void write_as_pprof(const struct document *document, FILE *stream)
{
    pprof_write(document->measure.profile, stream);
}

static const struct format FORMATS[] = {
    {"folded", {".folded", ".collapsed"}, .write = folded_write},
    {"pprof",
     {".pb.gz", ".pprof", ".pprof.gz"},
     .is_binary = true,
     .keeps_files = true,
     .write = write_as_pprof},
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
