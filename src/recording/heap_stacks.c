#include "analysis/frame_name.h"
#include "base/quantity.h"
#include "profile/import.h"
#include "recording/heap_summary.h"

#include <math.h>
#include <string.h>

enum {
    NAMED_STACKS = 400, // Of each kind. Those that read alike then become one line.
    SHOWN_FRAMES = 5,
    SHOWN_JIT_FRAMES = 3,
    LONGEST_NAME = 80,
    SMALLEST_SHARE = 100, // A line is at least one part in this many of the first.
    CHURN_RATIO = 20,     // A stack churns if it has allocated this many times what it holds.
};

// A stack that only churns strays from its level by about the root of its samples' squares.
#define CHANCE 1.5

enum kind {
    GROWING,
    HOLDING,
    CHURNING,
    KINDS
};

static const struct {
    const char *title, *unit;
    unsigned lines;
} HEADINGS[KINDS] = {
    {"growing steadily:", " a minute", 5},
    {"filled once, or unevenly:", " in use", 3},
    {"only churning:", " allocated", 2},
};

struct finding {
    double amount;
    uint32_t account;
    char *text;
};

static void finding_clear(void *data)
{
    g_free(((struct finding *)data)->text);
}

static int by_amount(const void *left, const void *right)
{
    double a = ((const struct finding *)left)->amount, b = ((const struct finding *)right)->amount;
    return (a < b) - (a > b);
}

static struct finding *finding_at(const GArray *findings, unsigned index)
{
    return &g_array_index(findings, struct finding, index);
}

static enum kind judge(const struct heap_books *books, struct finding *finding)
{
    const struct heap_account *account = heap_books_at(books, finding->account);
    double rate =
        growth_per_minute(books->growth, finding->account, CHANCE * sqrt(account->inuse_squares));
    enum kind kind = rate > 0                                                    ? GROWING
                     : account->inuse_space * CHURN_RATIO > account->alloc_space ? HOLDING
                                                                                 : CHURNING;
    finding->amount = (double[]){rate, account->inuse_space, account->alloc_space}[kind];
    return kind;
}

static void append_frame(GString *text, const struct profile *profile,
                         const struct profile_line *line)
{
    const struct profile_function *function = profile_function_at(profile, line->function);
    g_string_append_printf(text, "%s%.*s%s", text->len ? " < " : "", LONGEST_NAME, function->name,
                           strlen(function->name) > LONGEST_NAME ? "..." : "");
    if (line->line && function->file[0]) {
        g_autofree char *file = g_path_get_basename(function->file);
        g_string_append_printf(text, " (%s:%u)", file, line->line);
    }
}

enum choice {
    NAMED_JIT,
    NO_PLUMBING,
    ANY,
};

static bool is_chosen(enum choice choice, const struct profile_location *location, const char *name)
{
    if (choice == NAMED_JIT)
        return location->kind == LOCATION_JIT && strcmp(name, FRAME_JIT) != 0;
    return choice == ANY || !frame_name_is_plumbing(name);
}

/** The innermost functions; under a runtime, those of the program that it runs. */
static char *describe(const struct profile *profile, const struct profile_stack *stack)
{
    GString *text = g_string_new(NULL);
    for (enum choice choice = NAMED_JIT; choice <= ANY && !text->len; choice++) {
        unsigned room = choice == NAMED_JIT ? SHOWN_JIT_FRAMES : SHOWN_FRAMES;
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            const struct profile_location *location =
                profile_location_at(profile, stack->location[depth]);
            for (const struct profile_line *line = location->line;
                 room && line < location->line + location->line_count; line++) {
                if (is_chosen(choice, location,
                              profile_function_at(profile, line->function)->name)) {
                    append_frame(text, profile, line);
                    room--;
                }
            }
        }
    }
    return g_string_free(text, false);
}

static void name_findings(GArray *findings, const struct heap_books *books,
                          struct symbolizer *symbolizer, bool name_processes)
{
    const struct profile *all = collector_profile(books->collector);
    SCOPED(profile_guard) struct profile *profile = profile_create_like(all);
    SCOPED(profile_import_guard) struct profile_import *import =
        profile_import_create(profile, all);
    g_autofree uint32_t *stacks = g_new(uint32_t, findings->len);
    for (unsigned index = 0; index < findings->len; index++)
        stacks[index] = profile_import_stack(
            import, heap_books_at(books, finding_at(findings, index)->account)->stack);
    symbolizer_name(symbolizer, profile);
    for (unsigned index = 0; index < findings->len; index++) {
        struct finding *finding = finding_at(findings, index);
        g_autofree char *frames = describe(profile, profile_stack_at(profile, stacks[index]));
        const char *process =
            profile_label_value(all, heap_books_at(books, finding->account)->labels, LABEL_PROCESS);
        finding->text =
            name_processes ? g_strdup_printf("%s: %s", process, frames) : g_steal_pointer(&frames);
    }
}

static void merge_alike(GArray *findings)
{
    for (unsigned index = findings->len; index-- > 0;) {
        for (unsigned other = 0; other < index; other++) {
            if (strcmp(finding_at(findings, other)->text, finding_at(findings, index)->text) == 0) {
                finding_at(findings, other)->amount += finding_at(findings, index)->amount;
                g_array_remove_index(findings, index);
                break;
            }
        }
    }
    g_array_sort(findings, by_amount);
}

static void add_lines(struct summary *summary, enum kind kind, const GArray *findings)
{
    if (findings->len > 0)
        summary_add_line(summary, "%s", HEADINGS[kind].title);
    else if (kind == GROWING)
        summary_add_line(summary, "no stack grew steadily");
    for (unsigned index = 0; index < MIN(findings->len, HEADINGS[kind].lines); index++) {
        const struct finding *finding = finding_at(findings, index);
        if (finding->amount * SMALLEST_SHARE >= finding_at(findings, 0)->amount)
            summary_add_line(summary, "  %9s%s  %s", quantity_bytes(llround(finding->amount)).text,
                             HEADINGS[kind].unit, finding->text);
    }
}

void heap_summary_add_stacks(struct summary *summary, const struct heap_books *books,
                             struct symbolizer *symbolizer, bool name_processes)
{
    for (enum kind kind = GROWING; kind < KINDS; kind++) {
        g_autoptr(GArray) findings = g_array_new(false, false, sizeof(struct finding));
        g_array_set_clear_func(findings, finding_clear);
        double total = 0;
        for (uint32_t index = 0; index < books->accounts->len; index++) {
            struct finding finding = {.account = index};
            if (judge(books, &finding) == kind) {
                g_array_append_val(findings, finding);
                total += finding.amount;
            }
        }
        if (kind == GROWING)
            summary_add_figure(summary, "steady_bytes_per_minute", round(total));
        g_array_sort(findings, by_amount);
        g_array_set_size(findings, MIN(findings->len, NAMED_STACKS));
        name_findings(findings, books, symbolizer, name_processes);
        merge_alike(findings);
        add_lines(summary, kind, findings);
    }
}
