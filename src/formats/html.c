#include "analysis/timeline.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/json.h"

#include <math.h>
#include <string.h>

/** Defines `name` as the text of the files under page/, one after another. */
#define EMBED(name, files)                                                                         \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection");                    \
    extern const char(name)[] __attribute__((visibility("hidden")))
#define PAGE_FILE(name) ".incbin \"src/formats/page/" name "\"\n"

EMBED(page_html, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script, PAGE_FILE("model.js") PAGE_FILE("words.js") PAGE_FILE("flame.js")
                       PAGE_FILE("functions.js") PAGE_FILE("growth.js") PAGE_FILE("main.js"));

static json_t *describe_columns(const struct view *view)
{
    static const char *const units[] = {[MEASURE_COUNT] = "count",
                                        [MEASURE_MILLIONTHS] = "millionths",
                                        [MEASURE_NANOSECONDS] = "nanoseconds",
                                        [MEASURE_BYTES] = "bytes"};
    json_t *columns = json_array();
    for (unsigned i = 0; i < view->column_count; i++) {
        struct measure measure = view->column[i];
        json_array_append_new(columns, json_pack("{s:o, s:s, s:o}", "name",
                                                 json_printable(measure_name(measure)), "unit",
                                                 units[measure_unit(measure)], "description",
                                                 json_printable_take(measure_describe(measure))));
    }
    return columns;
}

/** Each is its name, its kind, and the indexes in `places` of its source file and its binary. */
static json_t *describe_frames(const GPtrArray *frames, json_t *places)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    json_t *list = json_array();
    for (uint32_t id = 0; id < frames->len; id++) {
        const struct view_frame *frame = frames->pdata[id];
        json_t *entry = json_pack("[s, i]", frame->name, frame->kind);
        const char *paths[] = {frame->file, frame->module};
        for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
            void *key = (void *)(uintptr_t)paths[i];
            if (!g_hash_table_contains(indexes, key)) {
                g_hash_table_insert(indexes, key, GSIZE_TO_POINTER(json_array_size(places)));
                json_array_append_new(places, json_printable(paths[i]));
            }
            json_array_append_new(entry, json_integer((intptr_t)g_hash_table_lookup(indexes, key)));
        }
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *describe_threads(const struct view *view)
{
    json_t *names = json_array();
    for (uint32_t id = 0; id < view->threads->len; id++)
        json_array_append_new(
            names, json_string(((const struct view_frame *)view->threads->pdata[id])->name));
    return names;
}

static json_t *describe_run(const struct profile *profile)
{
    json_t *lines = json_array();
    for (uint32_t i = 0; i < profile->comments->len; i++)
        json_array_append_new(lines, json_printable(profile->comments->pdata[i]));
    return lines;
}

static json_t *describe_timeline(const struct profile *profile)
{
    g_autoptr(GPtrArray) lines = timeline_split(profile);
    json_t *list = json_array();
    for (uint32_t i = 0; i < lines->len; i++) {
        const GArray *line = lines->pdata[i];
        const struct profile_point *point = (const void *)line->data;
        json_t *points = json_array();
        for (uint32_t j = 0; j < line->len; j++)
            json_array_append_new(
                points, json_pack("[I, I]", (json_int_t)point[j].time, (json_int_t)point[j].bytes));
        json_array_append_new(
            list, json_pack("{s:o, s:o}", "name", json_printable(point->series), "points", points));
    }
    return list;
}

static json_t *describe_difference(const struct document *document, const struct view *view)
{
    enum compare_basis basis = compare_resolve(document->basis, document->measure);
    g_autoptr(GArray) changes = compare_functions(view, basis);
    json_t *verdicts = json_array();
    for (uint32_t frame = 0; frame < changes->len; frame++) {
        const struct function_change *change =
            &g_array_index(changes, struct function_change, frame);
        json_array_append_new(verdicts,
                              json_pack("[s, b]", compare_verdict(change), change->self_is_real));
    }
    return json_pack("{s:f, s:b, s:o, s:o}", "threshold", COMPARE_BOX_THRESHOLD, "byShare",
                     basis == COMPARE_SHARES, "verdicts", verdicts, "totals",
                     json_printable_take(compare_describe_totals(view)));
}

static json_t *describe(const struct document *document, const struct view *view)
{
    const struct profile *profile = document->measure.profile;
    bool is_difference = document->before.profile;
    json_t *places = json_array(), *frames = describe_frames(view->frames, places);
    json_t *description =
        json_pack("{s:o, s:o, s:o, s:o}", "columns", describe_columns(view), "frames", frames,
                  "places", places, "threads", describe_threads(view));
    json_object_update_new(description,
                           json_pack("{s:i, s:b, s:I}", "shownColumn",
                                     is_difference            ? COLUMN_AFTER
                                     : view->column_count > 1 ? (int)document->measure.value
                                                              : 0,
                                     "isHeap", profile->kind == PROFILE_HEAP, "startMilliseconds",
                                     (json_int_t)(profile->start_time / MILLISECOND)));
    json_object_update_new(
        description, is_difference
                         ? json_pack("{s:o}", "difference", describe_difference(document, view))
                         : json_pack("{s:o, s:o}", "run", describe_run(profile), "timeline",
                                     describe_timeline(profile)));
    return description;
}

/**
 * One flat array. A row is how many frames it shares with the one before, how many more it has,
 * those frames, its thread, its amounts and, in a difference, their deviations in tenths.
 */
static void write_rows(const struct view *view, bool is_difference, FILE *stream)
{
    fputc('[', stream);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        uint32_t shared = i ? view_shared_depth(view_row_at(view, i - 1), row) : 0;
        json_write_number(shared, i == 0, stream);
        json_write_number(row->depth - shared, false, stream);
        for (uint32_t level = shared; level < row->depth; level++)
            json_write_number(row->frame[level], false, stream);
        json_write_number(row->thread, false, stream);
        for (unsigned column = 0; column < view->column_count; column++)
            json_write_number((uint64_t)MAX(row->cell[column].amount, 0), false, stream);
        for (unsigned column = 0; is_difference && column < view->column_count; column++)
            json_write_number((uint64_t)fmin(round(sqrt(row->cell[column].variance * 100)), 0x1p63),
                              false, stream);
    }
    fputc(']', stream);
}

/** The page switches among a profile's values, but for CPU and wall only time means much. */
static struct view *view_for_page(const struct document *document)
{
    const struct profile *profile = document->measure.profile;
    struct view_options options = document->shown;
    options.by_kind = options.by_thread = !document->before.profile;
    if (document->before.profile || profile->kind == PROFILE_CPU || profile->kind == PROFILE_WALL)
        return document_view(document, options);
    struct measure columns[PROFILE_MAX_VALUES];
    for (unsigned value = 0; value < profile->value_count; value++)
        columns[value] = (struct measure){profile, value};
    return view_create(&options, columns, profile->value_count);
}

/** Writes the page up to `slot`, and moves past it. */
static void write_up_to(const char **rest, const char *slot, FILE *stream)
{
    const char *found = strstr(*rest, slot);
    fwrite(*rest, 1, (size_t)(found - *rest), stream);
    *rest = found + strlen(slot);
}

void html_write(const struct document *document, FILE *stream)
{
    SCOPED(view_guard) struct view *view = view_for_page(document);
    view_sort_as_tree(view);
    g_autofree char *raw_title = document_title(document), *title = text_printable(raw_title);
    g_autofree char *escaped_title = g_markup_escape_text(title, -1);

    const char *rest = page_html;
    write_up_to(&rest, "{{title}}", stream);
    fputs(escaped_title, stream);
    write_up_to(&rest, "{{style}}", stream);
    fputs(page_style, stream);
    write_up_to(&rest, "{{heading}}", stream);
    fputs(escaped_title, stream);
    write_up_to(&rest, "{{description}}", stream);
    json_write_take(describe(document, view), stream);
    write_up_to(&rest, "{{rows}}", stream);
    write_rows(view, document->before.profile, stream);
    write_up_to(&rest, "{{script}}", stream);
    fputs(page_script, stream);
    fputs(rest, stream);
}
