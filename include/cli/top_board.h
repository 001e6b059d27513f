#pragma once

#include "analysis/functions.h"
#include "cli/output.h"
#include "recording/coverage.h"

/** What `top` has gathered, and the part of it that the user chose to see. It draws nothing. */
struct board {
    const struct output *output;
    struct recording *recording;

    // The user's choices. After changing one, call `board_arrange`.
    bool shows_all; // Else the last seconds.
    unsigned value;
    enum function_order order;
    char *thread; // A name, or NULL for all.
    GString *search;

    struct profile *latest, *all; // Each is NULL until there is one.
    GQueue recent;                // Slices, oldest first.
    bool was_reset;
    struct summary *summary;                       // May be NULL.
    GPtrArray *warnings;                           // Those that came once and stand.
    GPtrArray *summary_warnings, *filter_warnings; // Those that hold for now.

    // What `board_arrange` makes. `view` is NULL while there is nothing.
    struct profile *window, *filtered;
    struct measure unfiltered;
    struct coverage coverage;
    struct view *view;
    GArray *threads;   // Of struct board_thread, largest first.
    GArray *functions; // Of struct function_cost.
    int64_t whole;     // What their shares are of.
};

struct board_thread {
    const char *name;
    uint32_t index; // In the view.
    int64_t amount;
};

#define BOARD_RECENT_SECONDS 10

struct board board_make(const struct output *output, struct recording *recording,
                        struct measure measure);
void board_clear(struct board *board);

/** Takes in what the recording has gathered since the last call, and arranges it. */
void board_update(struct board *board);

void board_arrange(struct board *board);

/** Forgets all that was gathered until now. */
void board_reset(struct board *board);

/** The place of the chosen thread in `threads`, from 1; 0 if it is not there or all are shown. */
unsigned board_thread_place(const struct board *board);

/** Chooses the next thread, or for -1 the previous. All threads come between the last and the
 * first. */
void board_step_thread(struct board *board, int step);

/** A figure of the summary, or 0. */
double board_figure(const struct board *board, const char *key);

/** Every warning, as borrowed strings in an array to unref. The most pressing is last. */
GPtrArray *board_warnings(const struct board *board);
