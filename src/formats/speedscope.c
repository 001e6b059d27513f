#include "formats/format.h"
#include "formats/json.h"

static json_t *describe_frames(const struct view *view)
{
    json_t *frames = json_array();
    for (uint32_t id = 0; id < view->frames->len; id++) {
        const struct view_frame *frame = view_frame_at(view, id);
        json_array_append_new(frames, json_pack("{s:s, s:o*}", "name", frame->name, "file",
                                                *frame->file ? json_printable(frame->file) : NULL));
    }
    return frames;
}

static void write_stacks(const struct view *view, FILE *stream)
{
    for (uint32_t i = 0; i < view->rows->len; i++) {
        const struct view_row *row = view_row_at(view, i);
        fputs(i ? ",[" : "[", stream);
        for (uint32_t level = 0; level < row->depth; level++)
            json_write_number(row->frame[level], level == 0, stream);
        fputc(']', stream);
    }
}

/** Writes the weights, then the end value, which is their sum. */
static void write_weights(const struct view *view, FILE *stream)
{
    bool has_fractions = measure_unit(view->column[0]) == MEASURE_MILLIONTHS;
    const char *exponent = has_fractions ? "e-6" : "";
    uint64_t total = 0;
    fputs("\"weights\":[", stream);
    for (uint32_t i = 0; i < view->rows->len; i++) {
        uint64_t weight = (uint64_t)MAX(view_row_at(view, i)->cell[0].amount, 0);
        json_write_number(weight, i == 0, stream);
        fputs(exponent, stream);
        total += weight;
    }
    fputs("],\"startValue\":0,\"endValue\":", stream);
    json_write_number(total, true, stream);
    fputs(exponent, stream);
}

void speedscope_write(const struct document *document, FILE *stream)
{
    SCOPED(view_guard) struct view *view = document_view(document, document->shown);
    view_sort_as_tree(view);
    enum measure_unit unit = measure_unit(document->measure);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"sampler@" SAMPLER_VERSION "\",\"activeProfileIndex\":0,\"name\":",
          stream);
    json_write_take(json_printable_take(document_title(document)), stream);
    fputs(",\"shared\":{\"frames\":", stream);
    json_write_take(describe_frames(view), stream);
    fputs("},\"profiles\":[{\"type\":\"sampled\",\"name\":", stream);
    json_write_take(json_printable(measure_name(document->measure)), stream);
    fprintf(stream, ",\"unit\":\"%s\",\"samples\":[",
            unit == MEASURE_NANOSECONDS ? "nanoseconds"
            : unit == MEASURE_BYTES     ? "bytes"
                                        : "none");
    write_stacks(view, stream);
    fputs("],", stream);
    write_weights(view, stream);
    fputs("}]}\n", stream);
}
