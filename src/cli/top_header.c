#include "base/clock.h"
#include "cli/terminal.h"
#include "cli/top_screen.h"

#include <string.h>

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static void draw_title(const struct top_screen *screen, const struct board *board)
{
    if (screen->ended || screen->paused) {
        terminal_print(A_REVERSE | A_BOLD | terminal_colour(COLOUR_YELLOW), " %s ",
                       screen->ended ? "ENDED" : "PAUSED");
        terminal_print(A_NORMAL, " ");
    }
    terminal_print(A_BOLD, "%s", screen->process);
    terminal_print(A_NORMAL, " (%d)%s", screen->options->pid,
                   screen->options->subprocesses ? " and descendants" : "");
    if (!board->view)
        return;
    const struct profile *profile = board->unfiltered.profile;
    terminal_print(A_NORMAL, ": %s, ", measure_kind_name(profile));
    if (board->shows_all)
        terminal_print(A_NORMAL, "%s since the %s", quantity_time(profile->duration).text,
                       board->was_reset ? "reset" : "attach");
    else
        terminal_print(A_NORMAL, "the last %s", quantity_time(profile->duration).text);
}

static void draw_amount(const struct board *board)
{
    struct measure measure = board->unfiltered;
    const struct profile *profile = measure.profile;
    int64_t total = profile_total(profile, measure.value);
    terminal_print(A_BOLD, "%s", measure_text(measure, total).text);
    if (profile->kind == PROFILE_HEAP) {
        bool is_change =
            measure.value >= VALUE_INUSE_OBJECTS && (board->was_reset || !board->shows_all);
        terminal_print(A_NORMAL, " %s %s", is_change ? "change in" : "of", measure_name(measure));
    } else {
        double time =
            (double)profile_total(profile, VALUE_TIME) / (double)MAX(profile->duration, 1);
        if (measure.value == VALUE_TIME)
            terminal_print(A_NORMAL, " in %" G_GINT64_FORMAT, measure_samples(measure));
        terminal_print(A_NORMAL, " samples, ");
        if (profile->kind == PROFILE_CPU)
            terminal_print(A_NORMAL, "%.0f%% of a CPU", 100 * time);
        else
            terminal_print(A_NORMAL, "%.1f threads", time);
    }
    if (board->filtered)
        terminal_print(terminal_colour(COLOUR_CYAN), "; filters keep %s",
                       measure_text(measure, board->view->total[0].amount).text);
}

static attr_t alarm_if(bool is_alarming)
{
    return is_alarming ? terminal_colour(COLOUR_YELLOW) | A_BOLD : A_NORMAL;
}

static void draw_gap(const char *name, double part, double whole)
{
    terminal_print(alarm_if(percent(part, whole) >= 5), "%s %.1f%%  ", name, percent(part, whole));
}

static void draw_coverage(const struct top_screen *screen, const struct board *board)
{
    const struct coverage *coverage = &board->coverage;
    draw_gap("cut short", coverage->truncated_stacks, coverage->stacks);
    draw_gap("unnamed", coverage->unnamed_frames, coverage->frames);
    if (screen->options->mode == PROFILE_HEAP) {
        double dropped = board_figure(board, "heap_samples_dropped");
        terminal_print(alarm_if(dropped > 0), "samples dropped %.0f", dropped);
        return;
    }
    draw_gap("unsampled", (double)coverage->unsampled_time, (double)coverage->time);
    double rate = board_figure(board, "rate_achieved_hz");
    terminal_print(alarm_if(rate < 0.8 * screen->options->rate), "rate %.*f of %.10g Hz", rate < 10,
                   rate, screen->options->rate);
}

static void draw_threads(const struct board *board)
{
    unsigned place = board_thread_place(board), count = board->threads->len;
    terminal_print(A_NORMAL, "threads ");
    terminal_print(board->thread ? A_NORMAL : A_REVERSE, " all ");
    if (board->thread && !place)
        terminal_print(A_REVERSE, " %s 0%% ", board->thread);
    // The chosen one stays in sight, after the one before it.
    unsigned first = place > 2 ? place - 2 : 0;
    if (first)
        terminal_print(A_DIM, " %u more ", first);
    for (unsigned index = first; index < count; index++) {
        const struct board_thread *thread =
            &g_array_index(board->threads, struct board_thread, index);
        g_autofree char *tab = g_strdup_printf(" %s %.0f%% ", thread->name,
                                               view_percent(board->view, 0, thread->amount));
        int reserved = index + 1 < count ? (int)strlen(" 999 more") : 0;
        if (index >= place && getcurx(stdscr) + terminal_width(tab) + reserved >= COLS) {
            terminal_print(A_DIM, " %u more", count - index);
            return;
        }
        terminal_put(index + 1 == place ? A_REVERSE : A_NORMAL, tab, COLS);
    }
}

static void draw_warning(const struct board *board)
{
    g_autoptr(GPtrArray) warnings = board_warnings(board);
    if (warnings->len == 0)
        return;
    const char *last = warnings->pdata[warnings->len - 1];
    terminal_print(alarm_if(true), "%u warning%s (press ?): ", warnings->len,
                   warnings->len == 1 ? "" : "s");
    terminal_print(terminal_colour(COLOUR_YELLOW), "%.*s", (int)strcspn(last, "\n"), last);
}

int top_draw_header(const struct top_screen *screen, const struct board *board)
{
    int line = 0;
    if (top_begin_line(line++))
        draw_title(screen, board);
    if (top_begin_line(line++) && board->view)
        draw_amount(board);
    if (top_begin_line(line++) && board->view)
        draw_coverage(screen, board);
    if (screen->options->mode != PROFILE_HEAP && top_begin_line(line++) && board->view)
        draw_threads(board);
    if (top_begin_line(line++))
        draw_warning(board);
    return line;
}
