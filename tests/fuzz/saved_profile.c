/* Reads any bytes as a saved profile, and shows what was read in every format. */
#include "fuzz.h"

#include "analysis/rules.h"
#include "formats/format.h"
#include "formats/read.h"

static void show(const struct profile *profile, FILE *stream)
{
    static const char *const names[] = {"folded", "pprof", "html", "svg", "speedscope", "markdown"};
    struct measure measure = {profile, profile->default_value};
    struct view_options shown = {.threads = true, .states = true, .lines = true, .annotate = true};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const struct format *format = format_named(names[i]);
        format->write(&(struct document){measure, .shown = shown}, stream);
        if (format->compares)
            format->write(&(struct document){measure, {profile, 0}, COMPARE_AMOUNTS}, stream);
    }
    SCOPED(view_guard) struct view *view =
        rule_baseline_view(shown, (struct measure){profile, 0}, measure);
    finding_destroy(rule_max_growth(view, 5));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error err;
    SCOPED(profile_guard) struct profile *profile =
        read_profile(g_bytes_new(bytes, size), "fuzz", &err);
    FILE *stream = fopen("/dev/null", "we");
    if (profile)
        show(profile, stream);
    fclose(stream);
    return 0;
}
