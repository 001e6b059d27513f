#include "cli/top_screen.h"

#include "cli/terminal.h"

#include <string.h>

enum {
    AMOUNTS_FROM = 60, // The window widths from which there is room for these columns.
    MODULES_FROM = 100,
    MODULE_WIDTH = 22,
};

static const char KEYS[] =
    "Keys\n"
    "  q             quit\n"
    "  p, space      pause the display; sampling goes on\n"
    "  s             sort by self, total or name\n"
    "  w             show the last " G_STRINGIFY(
        BOARD_RECENT_SECONDS) " seconds, or all the time\n"
                              "  r             reset: forget what was gathered\n"
                              "  t, right      the next thread; T, left: the previous\n"
                              "  v             the next value, such as alloc_space\n"
                              "  /             list only the names with some text in them\n"
                              "  up, down      scroll; also k, j, PgUp, PgDn, Home, End\n"
                              "  Esc           back to all functions of all threads\n"
                              "  ?             this page, and back";

bool top_begin_line(int line)
{
    return line < LINES - 1 && move(line, 0) == OK;
}

static void keep_scroll_in_range(struct top_screen *screen, int top, unsigned rows)
{
    screen->page = MAX(LINES - 1 - top, 1);
    screen->scroll = CLAMP(screen->scroll, 0, MAX((int)rows - screen->page, 0));
}

static void draw_column_names(const struct board *board)
{
    static const char *const names[] = {
        [ORDER_BY_SELF] = "SELF", [ORDER_BY_TOTAL] = "TOTAL", [ORDER_BY_NAME] = "FUNCTION"};
    hline(' ' | A_REVERSE, COLS);
    for (enum function_order order = ORDER_BY_SELF; order <= ORDER_BY_NAME; order++) {
        g_autofree char *name = g_strconcat(order == board->order ? "*" : " ", names[order], NULL);
        terminal_print(A_REVERSE | (order == board->order ? A_BOLD : 0), "%*s ",
                       order == ORDER_BY_NAME ? 0
                       : COLS >= AMOUNTS_FROM ? 17
                                              : 7,
                       name);
    }
    if (COLS >= MODULES_FROM) {
        move(getcury(stdscr), COLS - 1 - MODULE_WIDTH);
        terminal_print(A_REVERSE, "MODULE");
    }
}

static void draw_cost(const struct board *board, int64_t amount, bool is_sorted_by)
{
    attr_t attributes = !amount ? A_DIM : is_sorted_by ? A_BOLD : A_NORMAL;
    // Where the heap both grew and shrank, a share of the difference would mean nothing.
    if (board->whole > 0 && amount >= 0 && amount <= board->whole)
        terminal_print(attributes, "%6.1f%% ", 100 * (double)amount / (double)board->whole);
    else
        terminal_print(A_NORMAL, "%8s", "");
    if (COLS >= AMOUNTS_FROM)
        terminal_print(amount ? A_NORMAL : A_DIM, "%9s ",
                       measure_text(board->view->column[0], amount).text);
}

static attr_t look_of(enum frame_kind kind)
{
    return kind == FRAME_KIND_MARK    ? terminal_colour(COLOUR_YELLOW)
           : kind == FRAME_KIND_JIT   ? terminal_colour(COLOUR_GREEN)
           : kind == FRAME_KIND_GROUP ? terminal_colour(COLOUR_CYAN)
                                      : A_NORMAL;
}

static void draw_function(const struct board *board, const struct function_cost *cost)
{
    const struct view_frame *frame = view_frame_at(board->view, cost->frame);
    draw_cost(board, cost->self.amount, board->order == ORDER_BY_SELF);
    draw_cost(board, cost->total.amount, board->order == ORDER_BY_TOTAL);
    terminal_print(A_NORMAL, " ");
    int module_at = COLS >= MODULES_FROM ? COLS - 1 - MODULE_WIDTH : COLS;
    terminal_put(look_of(frame->kind), frame->name, module_at - 1 - getcurx(stdscr));
    if (module_at < COLS && *frame->module) {
        g_autofree char *module = g_path_get_basename(frame->module);
        move(getcury(stdscr), module_at);
        terminal_put(A_DIM, module, MODULE_WIDTH);
    }
}

static const char *why_empty(const struct top_screen *screen, const struct board *board)
{
    if (!board->view)
        return "Sampling...";
    if (board->search->len || board->thread || board->filtered)
        return "Nothing matches the search, thread or filters.";
    if (screen->options->mode == PROFILE_HEAP)
        return "Nothing in this time. v shows the other values.";
    return "No CPU time was used. Try --mode wall for its waits, or -s for its children.";
}

static unsigned draw_table(struct top_screen *screen, const struct board *board)
{
    int line = top_draw_header(screen, board);
    if (top_begin_line(line++))
        draw_column_names(board);
    unsigned rows = board->view ? board->functions->len : 0;
    keep_scroll_in_range(screen, line, rows);
    for (unsigned row = (unsigned)screen->scroll; row < rows && top_begin_line(line++); row++)
        draw_function(board, &g_array_index(board->functions, struct function_cost, row));
    if (rows == 0 && top_begin_line(line))
        terminal_print(A_DIM, "%s", why_empty(screen, board));
    return rows;
}

/** Appends the lines of `text`, broken at spaces to fit the window. */
static void add_wrapped(GPtrArray *rows, const char *text, const char *indent)
{
    g_auto(GStrv) paragraphs = g_strsplit(text, "\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        g_auto(GStrv) words = g_strsplit(*paragraph, " ", -1);
        GString *row = g_string_new(indent);
        for (char **word = words; *word; word++) {
            if (word > words && terminal_width(row->str) + 1 + terminal_width(*word) >= COLS) {
                g_ptr_array_add(rows, g_strdup(row->str));
                g_string_assign(row, "   ");
            }
            g_string_append_printf(row, "%s%s", word > words ? " " : "", *word);
        }
        g_ptr_array_add(rows, g_string_free(row, false));
    }
}

static void add_section(GPtrArray *rows, const char *title, const GPtrArray *texts)
{
    if (texts->len == 0)
        return;
    g_ptr_array_add(rows, g_strdup(title));
    for (unsigned index = 0; index < texts->len; index++)
        add_wrapped(rows, texts->pdata[index], "  ");
    g_ptr_array_add(rows, g_strdup(""));
}

static unsigned draw_notes(struct top_screen *screen, const struct board *board)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) warnings = board_warnings(board);
    add_section(rows, "Warnings", warnings);
    add_wrapped(rows, KEYS, "");
    g_ptr_array_add(rows, g_strdup(""));
    if (board->summary)
        add_section(rows, "Since the attach", board->summary->lines);
    keep_scroll_in_range(screen, 0, rows->len);
    for (int line = 0; screen->scroll + line < (int)rows->len && top_begin_line(line); line++) {
        const char *row = rows->pdata[screen->scroll + line];
        terminal_put(*row == ' ' ? A_NORMAL : A_BOLD, row, COLS);
    }
    return rows->len;
}

static void draw_key(const char *key, const char *job)
{
    if (getcurx(stdscr) + (int)(strlen(key) + strlen(job)) + 2 >= COLS)
        return;
    terminal_print(A_BOLD | terminal_colour(COLOUR_CYAN), "%s", key);
    terminal_print(A_NORMAL, " %s  ", job);
}

static void draw_footer(const struct top_screen *screen, const struct board *board, unsigned rows)
{
    move(LINES - 1, 0);
    if ((int)rows > screen->page)
        terminal_print(A_DIM, "%d-%d of %u  ", screen->scroll + 1, screen->scroll + screen->page,
                       rows);
    if (!screen->shows_notes && (screen->typing || board->search->len))
        terminal_print(A_BOLD, "/%s%s  ", board->search->str, screen->typing ? "_" : "");
    if (screen->typing) {
        draw_key("Enter", "keep");
        draw_key("Esc", "clear");
        return;
    }
    draw_key("q", "quit");
    draw_key("?", screen->shows_notes ? "back" : "help");
    if (screen->shows_notes)
        return;
    draw_key("s", "sort");
    if (screen->options->mode == PROFILE_HEAP)
        draw_key("v", "value");
    else
        draw_key("t", "thread");
    draw_key("w", board->shows_all ? "recent" : "all time");
    if (!screen->ended) {
        draw_key("p", screen->paused ? "go on" : "pause");
        draw_key("r", "reset");
    }
    draw_key("/", "find");
}

void top_draw(struct top_screen *screen, const struct board *board)
{
    erase();
    draw_footer(screen, board,
                screen->shows_notes ? draw_notes(screen, board) : draw_table(screen, board));
    refresh();
}
