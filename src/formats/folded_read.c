#include "analysis/frame_name.h"
#include "analysis/measure.h"
#include "formats/read.h"
#include "profile/table.h"

#include <math.h>
#include <string.h>

#define LINE_FORM                                                                                  \
    "a line of folded stacks is frames joined by ';', a space and a count: main;parse 42"

#define RECORD_AS_PPROF "only folded stacks and pprof files can be read: record with -o NAME.pb.gz"

enum {
    QUOTED_LENGTH = 60,
    LONGEST_COUNT = 63,
};

struct slice {
    const char *start, *end;
};

struct level {
    struct slice text;
    uint32_t location;
};

struct reader {
    const char *name;
    struct error *err;
    struct profile *profile;
    struct table *frames; // From a frame's text to its location.
    GArray *levels;       // The stack last read, root first.
    uint32_t labels;
    size_t line_number, stack_lines, two_count_lines;
    int64_t count_size;
    double magnitude; // In whole counts.
};

static size_t length_of(struct slice text)
{
    return (size_t)(text.end - text.start);
}

static struct slice trim(struct slice text)
{
    while (text.start < text.end && g_ascii_isspace(*text.start))
        text.start++;
    while (text.start < text.end && g_ascii_isspace(text.end[-1]))
        text.end--;
    return text;
}

/** Cuts the last word off `text`, which is trimmed, and returns it. */
static struct slice take_last_word(struct slice *text)
{
    struct slice word = {text->end, text->end};
    while (word.start > text->start && !g_ascii_isspace(word.start[-1]))
        word.start--;
    *text = trim((struct slice){text->start, word.start});
    return word;
}

/** Reads `42`, `42.5` or `4.2e+06`. A long double holds every 64-bit count exactly. */
static bool parse_count(struct slice word, long double *count)
{
    char text[LONGEST_COUNT + 1];
    size_t length = length_of(word);
    if (length == 0 || length > LONGEST_COUNT)
        return false;
    memcpy(text, word.start, length);
    text[length] = '\0';
    if (*text == '-' || strspn(text, "0123456789.eE+-") != length)
        return false;
    char *end;
    *count = strtold(text, &end);
    return *end == '\0';
}

static bool refuse_line(const struct reader *reader, struct slice line, const char *problem,
                        const char *remedy)
{
    size_t shown = MIN(length_of(line), QUOTED_LENGTH);
    return fail(reader->err, 0, remedy, "%s, line %zu, %s: '%s%.*s'", reader->name,
                reader->line_number, problem, shown < length_of(line) ? "..." : "", (int)shown,
                line.end - shown);
}

static bool refuse_count(const struct reader *reader, struct slice line, struct slice word)
{
    g_autofree char *text = g_strndup(word.start, length_of(word));
    if (g_ascii_isdigit(word.end[-1]) && !text[strspn(text, "0123456789.,'_-")])
        return refuse_line(
            reader, line, "has a count that cannot be read",
            "write it with no sign and no grouping, and a point before any fraction");
    if (reader->stack_lines == 0 &&
        (*line.start == '{' || (*line.start == '<' && line.end[-1] == '>')))
        return fail(reader->err, 0, RECORD_AS_PPROF, "%s is %s, which cannot be read back",
                    reader->name, *line.start == '<' ? "HTML or SVG" : "JSON");
    return refuse_line(reader, line, "does not end in a count",
                       reader->stack_lines > 0 ? LINE_FORM
                                               : LINE_FORM
                           "\n" RECORD_AS_PPROF
                           "; for `perf script`, use stackcollapse-perf.pl first");
}

static uint32_t location_of(struct reader *reader, struct slice frame)
{
    struct table_row row =
        table_add(reader->frames, frame.start, length_of(frame), sizeof(uint32_t));
    uint32_t *location = table_entries(reader->frames)->pdata[row.id];
    if (row.fresh) {
        g_autofree char *name = g_strndup(frame.start, length_of(frame));
        struct profile_line line = {
            profile_add_function(reader->profile, &(struct profile_function){.name = name})};
        *location = profile_add_location(
            reader->profile,
            &(struct profile_location){.mapping = PROFILE_NONE, .line_count = 1, .line = &line});
    }
    return *location;
}

/** Returns PROFILE_NONE if it is too deep. */
static uint32_t read_stack(struct reader *reader, struct slice text)
{
    uint32_t depth = 0;
    // Most files are sorted, so a line begins with the frames of the line before.
    for (bool repeats = true; text.start < text.end;) {
        const char *separator = memchr(text.start, ';', length_of(text));
        struct slice frame = trim((struct slice){text.start, separator ? separator : text.end});
        text.start = separator ? separator + 1 : text.end;
        if (length_of(frame) == 0)
            continue;
        if (depth == READ_MAX_DEPTH)
            return PROFILE_NONE;
        if (depth == reader->levels->len)
            g_array_set_size(reader->levels, 2 * depth + 1);
        struct level *level = &g_array_index(reader->levels, struct level, depth++);
        repeats = repeats && length_of(level->text) == length_of(frame) &&
                  memcmp(level->text.start, frame.start, length_of(frame)) == 0;
        *level = (struct level){frame, repeats ? level->location : location_of(reader, frame)};
    }
    g_autofree uint32_t *locations = g_new(uint32_t, depth);
    for (uint32_t i = 0; i < depth; i++)
        locations[i] = g_array_index(reader->levels, struct level, depth - 1 - i).location;
    return profile_add_stack(reader->profile, locations, depth);
}

static bool scale_count(struct reader *reader, long double count, int64_t *value)
{
    if (reader->count_size == 1 && count != floorl(count)) {
        reader->count_size = MILLION;
        if (!measure_allow_fractions(reader->profile))
            return false;
    }
    reader->magnitude += (double)fminl(count, 2 * PROFILE_MAX_MAGNITUDE);
    if (reader->magnitude * (double)reader->count_size > PROFILE_MAX_MAGNITUDE)
        return false;
    *value = llroundl(count * (long double)reader->count_size);
    return true;
}

static bool read_line(struct reader *reader, struct slice raw)
{
    // On any line, since files get joined with `cat`.
    if (length_of(raw) >= 3 && memcmp(raw.start, BYTE_ORDER_MARK, 3) == 0)
        raw.start += 3;
    struct slice line = trim(raw), stack = line;
    if (length_of(line) == 0 || *line.start == '#')
        return true;
    struct slice word = take_last_word(&stack);
    long double count;
    if (!parse_count(word, &count))
        return refuse_count(reader, line, word);
    // py-spy writes a sample with no frames as a space and a count.
    if (word.start == raw.start)
        return refuse_line(reader, line, "has a count but no stack", LINE_FORM);
    int64_t value;
    if (!scale_count(reader, count, &value))
        return refuse_line(reader, line, "makes the total too large", "divide the counts");
    uint32_t id = read_stack(reader, stack);
    if (id == PROFILE_NONE)
        return refuse_line(reader, line, "has more than " G_STRINGIFY(READ_MAX_DEPTH) " frames",
                           NULL);
    profile_add_sample(reader->profile, id, reader->labels, &value);

    bool only_two_counts_yet = reader->two_count_lines == reader->stack_lines++;
    if (only_two_counts_yet && parse_count(take_last_word(&stack), &count) && length_of(stack) > 0)
        reader->two_count_lines++;
    return true;
}

static bool read_lines(struct reader *reader, struct slice text)
{
    char line_end = memchr(text.start, '\n', length_of(text)) ? '\n' : '\r';
    while (text.start < text.end) {
        const char *end = memchr(text.start, line_end, length_of(text));
        reader->line_number++;
        if (!read_line(reader, (struct slice){text.start, end ? end : text.end}))
            return false;
        text.start = end ? end + 1 : text.end;
    }
    if (reader->stack_lines > 1 && reader->two_count_lines == reader->stack_lines)
        return fail(reader->err, 0,
                    "flamegraph.pl draws such a file; give us the two profiles it was made from\n"
                    "if the first number belongs to the name, join it to the name with '_'",
                    "every line of %s ends in two counts, as a difference does", reader->name);
    return true;
}

struct profile *folded_read(GBytes *content, const char *name, struct error *err)
{
    g_autoptr(GBytes) owned = content;
    SCOPED(profile_guard) struct profile *profile = profile_create(PROFILE_OTHER);
    SCOPED(table_guard) struct table *frames = table_create();
    g_autoptr(GArray) levels = g_array_new(false, true, sizeof(struct level));
    struct reader reader = {
        name, err, profile, frames, levels, profile_add_labels(profile, NULL, 0), .count_size = 1};
    size_t size;
    const char *text = g_bytes_get_data(owned, &size);
    if (size > 0 && !read_lines(&reader, (struct slice){text, text + size}))
        return NULL;
    return g_steal_pointer(&profile);
}
