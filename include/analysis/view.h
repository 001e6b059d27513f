#pragma once

#include "analysis/measure.h"

/*
 * Profiles as people see them: distinct stacks of named frames, each with an amount in one or
 * more columns. Tables, graphs and rules are all made from a view. It borrows its profiles.
 */

/** For sorting: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/** Which frames are shown, and how they are spelled. */
struct view_options {
    bool threads, states, lines, annotate; // As on the command line.
    bool folded;                           // Spell names so that a folded line can hold them.
    bool by_kind;   // A function is one frame where it was inlined, and another where it was not.
    bool by_thread; // Threads of different names have their own rows.
    bool no_unsampled; // Leave out the time that no sample placed.
    bool no_processes; // No root frame for the process, even if the profile spans several.
    bool pool_offsets; // Unnamed code is one frame for each file, unless all have one build of it.
};

/** What stands for the offset in the name of a pooled frame. */
#define POOLED_OFFSET "+0x*"

enum frame_kind {
    FRAME_KIND_NATIVE,
    FRAME_KIND_JIT,
    FRAME_KIND_INLINED,
    FRAME_KIND_KERNEL,  // Only in other profilers' stacks.
    FRAME_KIND_UNNAMED, // A file and an offset.
    FRAME_KIND_MARK,    // FRAME_TRUNCATED and the like, or a state.
    FRAME_KIND_GROUP,   // A process or a thread.
    FRAME_KIND_COUNT,
};

struct view_frame {
    const char *name; // Printable UTF-8, never empty.
    enum frame_kind kind;
    const char *file, *module; // Where it was first seen: source and binary. Any bytes, or empty.
};

struct view_cell {
    int64_t amount;
    double variance; // Of the amount, from sampling.
};

struct view_row {
    const uint32_t *frame; // Root first.
    uint32_t depth;        // At least 1.
    uint32_t thread;       // An index into `threads`; 0 unless `by_thread`.
    struct view_cell cell[];
};

struct view {
    unsigned column_count;
    struct measure column[PROFILE_MAX_VALUES];
    struct view_cell total[PROFILE_MAX_VALUES];
    GPtrArray *frames;  // Of struct view_frame.
    GPtrArray *threads; // Of struct view_frame, whose name is empty for samples of no thread.
    GPtrArray *rows;    // Of struct view_row, in no order until they are sorted.
    struct table *frame_table, *thread_table, *row_table;
};

/** The profiles must be named. Samples that are zero in every column are left out. */
struct view *view_create(const struct view_options *options, const struct measure *columns,
                         unsigned column_count);

/** Accepts NULL. */
void view_destroy(struct view *view);
DEFINE_GUARD(view, view_destroy)

/** Sorts the rows as their folded lines sort, byte by byte. */
void view_sort_as_text(struct view *view);

/** Sorts the rows as a walk of the call tree meets them: a caller, then its callees by name. */
void view_sort_as_tree(struct view *view);

/** Appends the frames of `row`, root first, with `separator` between them. */
void view_append_stack(const struct view *view, const struct view_row *row, const char *separator,
                       GString *text);

/** `amount` as a percentage of a column's total; 0 if that is. */
double view_percent(const struct view *view, unsigned column, int64_t amount);

/** True if samples with the label `key` get a frame for it. */
bool view_shows_label(const struct view_options *options, const struct profile *profile,
                      const char *key);

static inline const struct view_frame *view_frame_at(const struct view *view, uint32_t id)
{
    return view->frames->pdata[id];
}

static inline const struct view_row *view_row_at(const struct view *view, uint32_t index)
{
    return view->rows->pdata[index];
}

static inline void view_cell_add(struct view_cell *sum, struct view_cell cell)
{
    sum->amount += cell.amount;
    sum->variance += cell.variance;
}

/** How many frames two rows have in common, from the root. */
static inline uint32_t view_shared_depth(const struct view_row *a, const struct view_row *b)
{
    uint32_t shared = 0, most = MIN(a->depth, b->depth);
    while (shared < most && a->frame[shared] == b->frame[shared])
        shared++;
    return shared;
}
