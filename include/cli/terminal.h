#pragma once

#include "base/error.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

/* The whole terminal, through ncurses. If we die of a signal that can be caught, it is restored. */

/** Fails unless stdin and stdout are a terminal that can be drawn on. Call it before any thread
 * starts. */
MUST_CHECK bool terminal_open(struct error *err);

/** Takes the screen, if need be. False while we are in the background, and must not draw or read.
 */
bool terminal_enter(void);

/** Gives the screen back, as it was. */
void terminal_leave(void);

/** Leaves, and frees what `terminal_open` took. */
void terminal_close(void);

/** Call it on SIGWINCH. */
void terminal_follow_size(void);

enum colour {
    COLOUR_YELLOW = 1,
    COLOUR_GREEN,
    COLOUR_CYAN,
};

/** The attribute for a colour; none if the terminal or `NO_COLOR` says so. */
attr_t terminal_colour(enum colour colour);

/** How many columns `terminal_put` needs for any bytes. */
int terminal_width(const char *text);

/**
 * Writes any bytes at the cursor, as text, within `room` columns and the line. If they do not
 * fit, they end in `..`.
 */
void terminal_put(attr_t attributes, const char *text, int room);

/** The same for the rest of the line. */
PRINTF_LIKE(2, 3) void terminal_print(attr_t attributes, const char *format, ...);
