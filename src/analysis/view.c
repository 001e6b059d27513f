#include "analysis/view.h"

#include "analysis/frame_name.h"
#include "base/text.h"
#include "profile/table.h"

#include <string.h>

/** A run of `builder.expanded`. Empty until it is first needed. */
struct span {
    uint32_t start, length;
};

struct label_frames {
    bool known;
    uint32_t process, thread, state; // Or PROFILE_NONE.
    uint32_t thread_index;
};

/** Adds one profile to a view. */
struct builder {
    struct view *view;
    const struct view_options *options;
    const struct profile *profile;
    GArray *expanded;            // The frames of locations, outermost first.
    struct span *spans;          // By location.
    struct label_frames *labels; // By label set.
    GArray *key;                 // The row being built: its thread, then its frames.
};

/** Takes over `name`. Frames are the same when their names and `distinction` are. */
static uint32_t add_frame(struct table *table, char *name, struct view_frame like, char distinction)
{
    size_t length = strlen(name);
    g_autofree char *key = g_realloc(name, length + 2);
    key[length + 1] = distinction;
    struct table_row row = table_add(table, key, length + 2, sizeof like);
    like.name = row.key;
    if (row.fresh)
        *(struct view_frame *)row.fresh = like;
    return row.id;
}

static uint32_t show_frame(struct builder *builder, char *name, struct view_frame like)
{
    return add_frame(builder->view->frame_table, name, like,
                     (char)(builder->options->by_kind ? like.kind : 0));
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool all_have_build(const struct view *view, const char *build_id)
{
    bool found = *build_id;
    for (unsigned column = 0; found && column < view->column_count; column++) {
        const struct profile *profile = view->column[column].profile;
        found = false;
        for (uint32_t id = 0; !found && id < profile->mappings->len; id++)
            found = strcmp(profile_mapping_at(profile, id)->build_id, build_id) == 0;
    }
    return found;
}

static uint32_t show_line(struct builder *builder, const struct profile_location *location,
                          uint32_t index)
{
    static const struct profile_mapping no_mapping = {.path = "", .build_id = ""};
    const struct view_options *options = builder->options;
    const struct profile_mapping *mapping =
        location->mapping == PROFILE_NONE ? &no_mapping
                                          : profile_mapping_at(builder->profile, location->mapping);
    struct profile_line line = location->line[index];
    const struct profile_function *function = profile_function_at(builder->profile, line.function);
    struct view_frame frame = {NULL, frame_name_kind(function->name), function->file,
                               mapping->path};

    g_autoptr(GString) name = g_string_new(function->name);
    if (options->pool_offsets && frame.kind == FRAME_KIND_UNNAMED &&
        !all_have_build(builder->view, mapping->build_id))
        g_string_append(g_string_truncate(name, frame_name_module_length(name->str)),
                        POOLED_OFFSET);
    if (options->lines && *function->file) {
        g_string_append_printf(name, " %s", base_name(function->file));
        if (line.line)
            g_string_append_printf(name, ":%u", line.line);
    }
    bool inlined = index + 1 < location->line_count;
    if (inlined || location->kind == LOCATION_JIT) {
        frame.kind = inlined ? FRAME_KIND_INLINED : FRAME_KIND_JIT;
        if (options->annotate)
            g_string_append(name, inlined ? "_[i]" : "_[j]");
    }
    return show_frame(builder, frame_name_clean(name->str, options->folded), frame);
}

static uint32_t show_plain(struct builder *builder, const char *text, enum frame_kind kind)
{
    return show_frame(builder, frame_name_clean(text, builder->options->folded),
                      (struct view_frame){NULL, kind, "", ""});
}

static struct span expand_location(struct builder *builder, uint32_t id)
{
    const struct profile_location *location = profile_location_at(builder->profile, id);
    struct span span = {builder->expanded->len, MAX(location->line_count, 1)};
    for (uint32_t index = span.length; index-- > 0;) {
        uint32_t frame = location->line_count ? show_line(builder, location, index)
                                              : show_plain(builder, FRAME_UNKNOWN, FRAME_KIND_MARK);
        g_array_append_val(builder->expanded, frame);
    }
    return builder->spans[id] = span;
}

bool view_shows_label(const struct view_options *options, const struct profile *profile,
                      const char *key)
{
    return (profile->spans_processes && !options->no_processes &&
            strcmp(key, LABEL_PROCESS) == 0) ||
           (options->threads && strcmp(key, LABEL_THREAD) == 0) ||
           (options->states && strcmp(key, LABEL_STATE) == 0);
}

static uint32_t show_label(struct builder *builder, uint32_t labels, const char *key)
{
    const char *value = profile_label_value(builder->profile, labels, key);
    if (!value || !view_shows_label(builder->options, builder->profile, key))
        return PROFILE_NONE;
    if (strcmp(key, LABEL_STATE) != 0)
        return show_plain(builder, value, FRAME_KIND_GROUP);
    g_autofree char *bracketed = g_strconcat("[", value, "]", NULL);
    return show_plain(builder, bracketed, FRAME_KIND_MARK);
}

static const struct label_frames *expand_labels(struct builder *builder, uint32_t id)
{
    struct label_frames *frames = &builder->labels[id];
    if (frames->known)
        return frames;
    frames->known = true;
    frames->process = show_label(builder, id, LABEL_PROCESS);
    frames->thread = show_label(builder, id, LABEL_THREAD);
    frames->state = show_label(builder, id, LABEL_STATE);
    const char *thread = profile_label_value(builder->profile, id, LABEL_THREAD);
    if (thread && builder->options->by_thread)
        frames->thread_index = add_frame(builder->view->thread_table, text_printable(thread),
                                         (struct view_frame){NULL, FRAME_KIND_GROUP, "", ""}, 0);
    return frames;
}

static void respell(struct builder *builder, uint32_t *id, char *(*spelling)(const char *))
{
    const struct view_frame *frame = view_frame_at(builder->view, *id);
    char *name = spelling(frame->name);
    if (name)
        *id = show_frame(builder, name, *frame);
}

/** Leaves the sample's thread and frames in `builder->key`, and returns how many frames. */
static uint32_t expand_sample(struct builder *builder, const struct profile_sample *sample)
{
    const struct profile_stack *stack = profile_stack_at(builder->profile, sample->stack);
    const struct label_frames *labels = expand_labels(builder, sample->labels);
    uint32_t room = 5; // The thread's index, three labels, and a frame if the stack has none.
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct span span = builder->spans[stack->location[i]];
        room += span.length ? span.length : expand_location(builder, stack->location[i]).length;
    }
    uint32_t *key = (uint32_t *)g_array_set_size(builder->key, room)->data, *end = key;
    *end++ = labels->thread_index;
    if (labels->process != PROFILE_NONE)
        *end++ = labels->process;
    if (labels->thread != PROFILE_NONE)
        *end++ = labels->thread;
    if (stack->depth == 0)
        *end++ = show_plain(builder, FRAME_UNKNOWN, FRAME_KIND_MARK);
    for (uint32_t i = stack->depth; i-- > 0;) {
        struct span span = builder->spans[stack->location[i]];
        for (uint32_t j = 0; j < span.length; j++)
            *end++ = g_array_index(builder->expanded, uint32_t, span.start + j);
    }
    if (labels->state != PROFILE_NONE)
        *end++ = labels->state;
    if (builder->options->folded) {
        respell(builder, key + 1, frame_name_as_root);
        respell(builder, end - 1, frame_name_as_leaf);
    }
    return (uint32_t)(end - key - 1);
}

static struct view_row *row_of(struct builder *builder, const struct profile_sample *sample)
{
    struct view *view = builder->view;
    uint32_t depth = expand_sample(builder, sample);
    struct table_row found =
        table_add(view->row_table, builder->key->data, (depth + 1) * sizeof(uint32_t),
                  sizeof(struct view_row) + view->column_count * sizeof(struct view_cell));
    struct view_row *row = view->rows->pdata[found.id];
    const uint32_t *key = found.key;
    row->thread = key[0];
    row->frame = key + 1;
    row->depth = depth;
    return row;
}

static bool is_unsampled(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_stack *stack = profile_stack_at(profile, sample->stack);
    const struct profile_location *leaf =
        stack->depth ? profile_location_at(profile, stack->location[0]) : NULL;
    return leaf && leaf->line_count == 1 &&
           strcmp(profile_function_at(profile, leaf->line->function)->name, FRAME_UNSAMPLED) == 0;
}

/** Fills the columns from `first` to `end`, which are of one profile. */
static void add_columns(struct view *view, const struct view_options *options, unsigned first,
                        unsigned end)
{
    const struct profile *profile = view->column[first].profile;
    g_autoptr(GArray) expanded = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) key = g_array_new(false, false, sizeof(uint32_t));
    g_autofree struct span *spans = g_new0(struct span, profile->locations->len);
    g_autofree struct label_frames *labels = g_new0(struct label_frames, profile->label_sets->len);
    struct builder builder = {view, options, profile, expanded, spans, labels, key};

    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        if (options->no_unsampled && is_unsampled(profile, sample))
            continue;
        struct view_row *row = NULL;
        for (unsigned column = first; column < end; column++) {
            struct view_cell cell = {sample->value[view->column[column].value]};
            if (cell.amount == 0)
                continue;
            cell.variance = measure_variance(view->column[column], sample);
            row = row ? row : row_of(&builder, sample);
            view_cell_add(&row->cell[column], cell);
            view_cell_add(&view->total[column], cell);
        }
    }
}

struct view *view_create(const struct view_options *options, const struct measure *columns,
                         unsigned column_count)
{
    struct view *view = g_new0(struct view, 1);
    view->column_count = column_count;
    memcpy(view->column, columns, column_count * sizeof *columns);
    view->frames = table_entries(view->frame_table = table_create());
    view->threads = table_entries(view->thread_table = table_create());
    view->rows = table_entries(view->row_table = table_create());
    add_frame(view->thread_table, g_strdup(""), (struct view_frame){NULL, FRAME_KIND_GROUP, "", ""},
              0);
    for (unsigned first = 0, end = 1; end <= column_count; end++) {
        if (end == column_count || columns[end].profile != columns[first].profile) {
            add_columns(view, options, first, end);
            first = end;
        }
    }
    return view;
}

void view_destroy(struct view *view)
{
    if (!view)
        return;
    table_destroy(view->frame_table);
    table_destroy(view->thread_table);
    table_destroy(view->row_table);
    g_free(view);
}
