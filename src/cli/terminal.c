#include "cli/terminal.h"

#include "base/text.h"
#include "terminfo.h"

#include <glib.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

// Last, since it defines macros with names such as `lines`.
#include <term.h>

#define BUILT_IN_TYPE "sampler-built-in"
#define INSTEAD "`sampler attach PID -d 5 -f text` prints the same table once"

static SCREEN *screen;
static bool has_colour;

// What a signal handler needs to restore the terminal, since it cannot call ncurses.
static volatile sig_atomic_t is_entered;
static struct termios shell_modes;
static char farewell[256];

static const char *capability(const char *name)
{
    const char *value = tigetstr(name);
    // One with a delay in it is of no use without tputs.
    return value && value != (char *)-1 && !strstr(value, "$<") ? value : "";
}

static void restore_and_die(int number)
{
    if (is_entered) {
        tcsetattr(STDOUT_FILENO, TCSANOW, &shell_modes);
        (void)!write(STDOUT_FILENO, farewell, strlen(farewell));
    }
    raise(number);
}

static void prepare_for_death(void)
{
    static const int fatal[] = {SIGABRT, SIGSEGV, SIGFPE,  SIGILL, SIGTRAP,
                                SIGSYS,  SIGALRM, SIGUSR2, SIGXCPU};
    g_snprintf(farewell, sizeof farewell, "\033[m%s%s%s", capability("cnorm"), capability("rmkx"),
               capability("rmcup"));
    for (size_t index = 0; index < G_N_ELEMENTS(fatal); index++) {
        struct sigaction action;
        if (sigaction(fatal[index], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(
                fatal[index],
                &(struct sigaction){.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND},
                NULL);
    }
}

/** Looking an entry up writes nothing, unlike starting ncurses on it. */
static bool can_draw_as(const char *type)
{
    int found;
    if (setupterm(type, STDOUT_FILENO, &found) != OK)
        return false;
    bool can_move = tigetstr("cup");
    del_curterm(set_curterm(NULL));
    return can_move;
}

bool terminal_open(struct error *err)
{
    if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO))
        return fail(err, 0, "give -it to `docker exec` or `kubectl exec`, or -t to ssh\n" INSTEAD,
                    "`top` needs a terminal, and its %s is not one",
                    isatty(STDOUT_FILENO) ? "input" : "output");
    const char *type = g_getenv("TERM");
    if (g_strcmp0(type, "dumb") == 0)
        return fail(err, 0, "set TERM to its type, such as xterm\n" INSTEAD,
                    "`top` cannot draw on a terminal whose TERM is dumb");
    setlocale(LC_CTYPE, "");
    return can_draw_as(type) ||
           (g_setenv("TERMINFO", BUILT_IN_TERMINFO, true) &&
            g_setenv("TERM", BUILT_IN_TYPE, true) && can_draw_as(BUILT_IN_TYPE)) ||
           fail(err, 0, "install ncurses-base, or set TERM to a type that is installed\n" INSTEAD,
                "ncurses finds no terminfo entry for this terminal, and refuses the built-in one");
}

static void start_ncurses(void)
{
    // Unless it finds them in use, ncurses takes over these signals, which we read ourselves.
    static const int ours[] = {SIGTSTP, SIGINT, SIGTERM, SIGWINCH};
    struct sigaction before[G_N_ELEMENTS(ours)];
    for (size_t index = 0; index < G_N_ELEMENTS(ours); index++)
        sigaction(ours[index], &(struct sigaction){.sa_handler = restore_and_die}, &before[index]);
    screen = newterm(NULL, stdout, stdin);
    for (size_t index = 0; index < G_N_ELEMENTS(ours); index++)
        sigaction(ours[index], &before[index], NULL);
    if (!screen)
        return;
    prepare_for_death();
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(50);
    curs_set(0);
    const char *no_colour = g_getenv("NO_COLOR");
    has_colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                 use_default_colors() == OK;
    if (has_colour) {
        init_pair(COLOUR_YELLOW, COLOR_YELLOW, -1);
        init_pair(COLOUR_GREEN, COLOR_GREEN, -1);
        init_pair(COLOUR_CYAN, COLOR_CYAN, -1);
    }
}

bool terminal_enter(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (is_entered || (foreground > 0 && foreground != getpgrp()))
        return is_entered;
    tcgetattr(STDOUT_FILENO, &shell_modes);
    if (screen)
        def_shell_mode();
    else
        start_ncurses();
    is_entered = screen != NULL;
    terminal_follow_size();
    return is_entered;
}

void terminal_leave(void)
{
    if (is_entered)
        endwin();
    is_entered = false;
}

void terminal_close(void)
{
    terminal_leave();
    g_clear_pointer(&screen, delscreen);
}

void terminal_follow_size(void)
{
    struct winsize size;
    if (!is_entered)
        return;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

attr_t terminal_colour(enum colour colour)
{
    return has_colour ? (attr_t)COLOR_PAIR(colour) : A_NORMAL;
}

/** Returns the characters to show, to g_free. Those that the locale lacks, or that reorder a line,
 * are `?`. */
static wchar_t *widen(const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    wchar_t *wide = (wchar_t *)g_utf8_to_ucs4_fast(text, -1, NULL);
    for (wchar_t *next = wide; *next; next++) {
        if (*next > '~' &&
            (wcwidth(*next) < 0 || g_unichar_type((gunichar)*next) == G_UNICODE_FORMAT))
            *next = '?';
    }
    return wide;
}

int terminal_width(const char *text)
{
    g_autofree wchar_t *wide = widen(text);
    return wcswidth(wide, SIZE_MAX);
}

void terminal_put(attr_t attributes, const char *text, int room)
{
    // The last column stays empty, so that the cursor never wraps.
    room = MIN(room, COLS - 1 - getcurx(stdscr));
    g_autofree wchar_t *wide = widen(text);
    const char *ending = wcswidth(wide, SIZE_MAX) > room && room > 2 ? ".." : "";
    int count = 0;
    for (room -= (int)strlen(ending); wide[count] && (room -= wcwidth(wide[count])) >= 0;)
        count++;
    attrset((int)attributes);
    addnwstr(wide, count);
    addstr(ending);
    attrset(A_NORMAL);
}

void terminal_print(attr_t attributes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    terminal_put(attributes, text, COLS);
}
