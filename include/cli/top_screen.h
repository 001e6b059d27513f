#pragma once

#include "cli/top_board.h"

/** How `top` shows its board. */
struct top_screen {
    const struct recording_options *options;
    const char *process; // Its name. Any bytes.
    bool paused, ended;
    bool typing;      // Keys go to the search.
    bool shows_notes; // Warnings, the summary and the keys, in place of the table.
    int scroll;       // The first row that is shown. Drawing keeps it in range.
    int page;         // How many rows fitted when it was last drawn.
};

/** Call it between `terminal_enter` and `terminal_leave`. */
void top_draw(struct top_screen *screen, const struct board *board);

/** Draws the lines above the table, and returns how many. */
int top_draw_header(const struct top_screen *screen, const struct board *board);

/** Moves to the start of a line. False if the window has no room for it above the last line. */
bool top_begin_line(int line);
