#include "analysis/filter.h"

#include "base/warning.h"
#include "profile/import.h"

#include <regex.h>
#include <string.h>

struct patterns {
    regex_t regex;
    struct patterns *next;
};

bool patterns_add(struct patterns **patterns, const char *text, struct error *err)
{
    g_autofree struct patterns *added = g_new0(struct patterns, 1);
    int status = regcomp(&added->regex, text, REG_EXTENDED | REG_NOSUB);
    if (status != 0) {
        char reason[128];
        regerror(status, &added->regex, reason, sizeof reason);
        return fail(err, 0, "put a backslash before any of ()[]{}.*+?|^$ that is part of a name",
                    "'%s' is not a POSIX extended regular expression (%s)", text, reason);
    }
    added->next = *patterns;
    *patterns = g_steal_pointer(&added);
    return true;
}

bool patterns_match(const struct patterns *patterns, const char *name)
{
    for (; patterns; patterns = patterns->next) {
        if (regexec(&patterns->regex, name, 0, NULL, 0) == 0)
            return true;
    }
    return false;
}

void patterns_destroy(struct patterns *patterns)
{
    if (!patterns)
        return;
    patterns_destroy(patterns->next);
    regfree(&patterns->regex);
    g_free(patterns);
}

void filter_clear(struct filter *filter)
{
    g_clear_pointer(&filter->focus, patterns_destroy);
    g_clear_pointer(&filter->ignore, patterns_destroy);
    g_clear_pointer(&filter->hide, patterns_destroy);
}

enum match {
    MATCH_FOCUS = 1,
    MATCH_IGNORE = 2,
    MATCH_HIDE = 4,
};

/** What became of a location or a label set. */
struct outcome {
    bool known;
    unsigned matches;
    uint32_t copy; // PROFILE_NONE for a location with nothing left to show.
};

struct filtering {
    const struct filter *filter;
    const struct view_options *shown;
    const struct profile *from;
    struct profile *into;
    struct profile_import *import;
    unsigned *function_matches;
    struct outcome *locations, *label_sets;
    unsigned all_matches;
};

static unsigned match(const struct filter *filter, const char *text)
{
    return (patterns_match(filter->focus, text) ? MATCH_FOCUS : 0) |
           (patterns_match(filter->ignore, text) ? MATCH_IGNORE : 0) |
           (patterns_match(filter->hide, text) ? MATCH_HIDE : 0);
}

static void match_functions(struct filtering *work)
{
    for (uint32_t id = 0; id < work->from->functions->len; id++) {
        const struct profile_function *function = profile_function_at(work->from, id);
        work->function_matches[id] = match(work->filter, function->name);
        if (work->shown->lines && *function->file)
            work->function_matches[id] |= match(work->filter, function->file);
    }
}

static struct outcome filter_location(struct filtering *work, uint32_t id)
{
    struct profile_location location = *profile_location_at(work->from, id);
    struct outcome outcome = {.known = true, .copy = PROFILE_NONE};
    g_autofree struct profile_line *lines = g_new(struct profile_line, location.line_count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < location.line_count; i++) {
        struct profile_line line = location.line[i];
        outcome.matches |= work->function_matches[line.function];
        if (!(work->function_matches[line.function] & MATCH_HIDE))
            lines[kept++] = line;
    }
    if (kept > 0 || location.line_count == 0) {
        location.line = lines;
        location.line_count = kept;
        outcome.copy = profile_import_variant(work->import, &location);
    }
    return outcome;
}

static struct outcome filter_labels(struct filtering *work, uint32_t id)
{
    const struct profile_labels *labels = profile_labels_at(work->from, id);
    struct outcome outcome = {.known = true};
    g_autofree struct profile_label *kept = g_new(struct profile_label, labels->count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < labels->count; i++) {
        struct profile_label label = labels->label[i];
        unsigned matches = 0;
        if (view_shows_label(work->shown, work->from, label.key)) {
            g_autofree char *frame = strcmp(label.key, LABEL_STATE) == 0
                                         ? g_strconcat("[", label.value, "]", NULL)
                                         : g_strdup(label.value);
            matches = match(work->filter, frame);
        }
        outcome.matches |= matches;
        if (!(matches & MATCH_HIDE))
            kept[count++] = label;
    }
    outcome.copy = profile_add_labels(work->into, kept, count);
    return outcome;
}

static void filter_sample(struct filtering *work, const struct profile_sample *sample)
{
    struct outcome *labels = &work->label_sets[sample->labels];
    if (!labels->known)
        *labels = filter_labels(work, sample->labels);
    const struct profile_stack *stack = profile_stack_at(work->from, sample->stack);
    g_autofree uint32_t *kept = g_new(uint32_t, (size_t)stack->depth + 1);
    uint32_t depth = 0;
    unsigned matches = labels->matches;
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct outcome *location = &work->locations[stack->location[i]];
        if (!location->known)
            *location = filter_location(work, stack->location[i]);
        matches |= location->matches;
        if (location->copy != PROFILE_NONE)
            kept[depth++] = location->copy;
    }
    work->all_matches |= matches;
    if ((matches & MATCH_IGNORE) || (work->filter->focus && !(matches & MATCH_FOCUS)))
        return;
    if (depth == 0 && stack->depth > 0)
        kept[depth++] = profile_add_mark(work->into, FRAME_HIDDEN);
    profile_add_sample(work->into, profile_add_stack(work->into, kept, depth), labels->copy,
                       sample->value);
}

static void describe_result(const struct filtering *work, struct measure measure)
{
    const struct filter *filter = work->filter;
    if (work->from->samples->len == 0)
        return;
    if (filter->focus && !(work->all_matches & MATCH_FOCUS))
        warning_add("--focus matches no frame, so no stack is left");
    else if (work->into->samples->len == 0)
        warning_add("--ignore leaves no stack");
    if (!filter->focus && !filter->ignore)
        return;
    g_autofree char *comment =
        g_strdup_printf("filters kept %s of %s",
                        measure_text(measure, profile_total(work->into, measure.value)).text,
                        measure_text(measure, profile_total(work->from, measure.value)).text);
    profile_add_comment(work->into, comment);
    for (uint32_t i = 0; i < work->into->timeline->len; i++) {
        struct profile_point *point = &g_array_index(work->into->timeline, struct profile_point, i);
        g_autofree char *series = g_strconcat(point->series, " (unfiltered)", NULL);
        point->series = profile_intern(work->into, series);
    }
}

struct profile *filter_apply(const struct filter *filter, struct measure measure,
                             const struct view_options *shown)
{
    if (!filter->focus && !filter->ignore && !filter->hide)
        return NULL;
    const struct profile *from = measure.profile;
    struct profile *into = profile_create_like(from);
    SCOPED(profile_import_guard) struct profile_import *import = profile_import_create(into, from);
    g_autofree unsigned *function_matches = g_new0(unsigned, from->functions->len);
    g_autofree struct outcome *locations = g_new0(struct outcome, from->locations->len);
    g_autofree struct outcome *label_sets = g_new0(struct outcome, from->label_sets->len);
    struct filtering work = {filter,           shown,     from,      into, import,
                             function_matches, locations, label_sets};
    match_functions(&work);
    for (uint32_t id = 0; id < from->samples->len; id++)
        filter_sample(&work, profile_sample_at(from, id));
    describe_result(&work, measure);
    return into;
}
