#include "cli/top_keys.h"

#include "cli/terminal.h"

#include <limits.h>

enum {
    KEY_ESCAPE = 27,
    KEY_RUB_OUT = 127,
    KEY_REDRAW = 'L' - '@',
    LONGEST_SEARCH = 200,
};

static bool scroll_by_key(struct top_screen *screen, int key)
{
    if (key == KEY_UP || key == 'k')
        screen->scroll--;
    else if (key == KEY_DOWN || key == 'j')
        screen->scroll++;
    else if (key == KEY_PPAGE)
        screen->scroll -= screen->page;
    else if (key == KEY_NPAGE)
        screen->scroll += screen->page;
    else if (key == KEY_HOME || key == 'g')
        screen->scroll = 0;
    else if (key == KEY_END || key == 'G')
        screen->scroll = INT_MAX / 2;
    else
        return false;
    return true;
}

static void edit_search(struct top_screen *screen, GString *search, int key)
{
    screen->typing = key != '\n' && key != KEY_ENTER && key != KEY_ESCAPE;
    if (key == KEY_ESCAPE) {
        g_string_truncate(search, 0);
    } else if (key == KEY_BACKSPACE || key == KEY_RUB_OUT || key == '\b') {
        const char *last = g_utf8_find_prev_char(search->str, search->str + search->len);
        g_string_truncate(search, last ? (size_t)(last - search->str) : 0);
    } else if (key >= ' ' && key <= UCHAR_MAX && search->len < LONGEST_SEARCH) {
        g_string_append_c(search, (char)key);
    }
}

/** Returns whether the key changed what the table lists. */
static bool choose_by_key(struct top_screen *screen, struct board *board, int key)
{
    if (key == 's') {
        board->order = (board->order + 1) % (ORDER_BY_NAME + 1);
    } else if (key == 'w') {
        board->shows_all = !board->shows_all;
    } else if (key == 'v' && board->latest) {
        board->value = (board->value + 1) % board->latest->value_count;
    } else if (key == 't' || key == '\t' || key == KEY_RIGHT) {
        board_step_thread(board, 1);
    } else if (key == 'T' || key == KEY_BTAB || key == KEY_LEFT) {
        board_step_thread(board, -1);
    } else if (key == 'r' && !screen->ended) {
        board_reset(board);
        screen->paused = false;
    } else if (key == KEY_ESCAPE) {
        g_clear_pointer(&board->thread, g_free);
        g_string_truncate(board->search, 0);
    } else {
        return false;
    }
    return true;
}

static bool obey(struct top_screen *screen, struct board *board, int key)
{
    if (screen->typing) {
        edit_search(screen, board->search, key);
        return true;
    }
    if (key == '?' || key == 'h' || (key == KEY_ESCAPE && screen->shows_notes)) {
        screen->shows_notes = !screen->shows_notes;
        screen->scroll = 0;
    } else if (key == 'p' || key == ' ') {
        screen->paused = !screen->paused && !screen->ended;
    } else if (key == KEY_REDRAW) {
        terminal_follow_size();
    } else if (!scroll_by_key(screen, key) && !screen->shows_notes) {
        screen->typing = key == '/';
        return choose_by_key(screen, board, key);
    }
    return false;
}

bool top_read_keys(struct top_screen *screen, struct board *board)
{
    bool changed = false;
    for (int key; (key = getch()) != ERR;) {
        if (!screen->typing && (key == 'q' || key == 'Q'))
            return false;
        if (obey(screen, board, key)) {
            changed = true;
            screen->scroll = 0;
        }
    }
    if (changed)
        board_arrange(board);
    return true;
}
