#include "base/clock.h"
#include "base/descriptor.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "cli/top_keys.h"
#include "recording/signals.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#define FIRST_UPDATE (300 * MILLISECOND)
#define FOREGROUND_CHECK_INTERVAL (100 * MILLISECOND) // Nothing tells a running job of `fg`.
enum {
    REST_PER_WORK = 10 // Updates slow down rather than take more than a tenth of a CPU.
};

struct top {
    struct recording_options options;
    struct output *output;
    int64_t interval;

    struct recording *recording;
    struct board board;
    struct top_screen screen;
    int64_t update_at;
    bool failed;
    struct error error;
};

static error_t parse_top(int key, char *argument, struct argp_state *state)
{
    struct top *top = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &top->options;
        state->child_inputs[1] = top->output;
    } else if (key == 'i') {
        top->interval = argument_time(state, "--interval", argument);
        if (top->interval < 100 * MILLISECOND || top->interval > 3600 * SECOND)
            argp_error(state, "--interval needs a time from 100ms to 1h");
        return 0;
    } else if (key == ARGP_KEY_SUCCESS) {
        record_options_join(state, &top->options, top->output);
    }
    return argument_only_pid(key, argument, state, &top->options.pid);
}

static void update(struct top *top)
{
    int64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool is_first = !top->board.latest; // Reading symbols is no sign of what later ones cost.
    board_update(&top->board);
    int64_t work = is_first ? 0 : clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    top->update_at = clock_now() + MAX(top->interval, REST_PER_WORK * work);
}

static void finish(struct top *top)
{
    top->screen.ended = true;
    top->failed = !recording_stop(top->recording, &top->error);
    update(top);
}

/** Returns false if a signal asks us to end. */
static bool obey_signals(struct top *top, int signal_fd)
{
    for (int number; (number = signals_read(signal_fd).number);) {
        if (number == SIGWINCH) {
            terminal_follow_size();
        } else if (number == SIGTSTP) {
            recording_suspend(top->recording);
            terminal_leave();
            signals_stop_self();
            recording_resume(top->recording);
            top->update_at = clock_now() + MIN(top->interval, FIRST_UPDATE);
        } else if (number != SIGUSR1) {
            return false;
        }
    }
    return true;
}

static void show(struct top *top, int signal_fd)
{
    top->update_at = clock_now() + MIN(top->interval, FIRST_UPDATE);
    for (;;) {
        bool is_shown = terminal_enter(), is_live = !top->screen.ended && !top->screen.paused;
        if (is_shown)
            top_draw(&top->screen, &top->board);
        else if (top->screen.ended)
            return;
        struct pollfd sources[] = {
            {is_shown ? STDIN_FILENO : -1, POLLIN},
            {top->screen.ended ? -1 : recording_ended_fd(top->recording), POLLIN},
            {signal_fd, POLLIN}};
        int64_t wait = is_shown ? top->update_at - clock_now() : FOREGROUND_CHECK_INTERVAL;
        struct timespec timeout = clock_timespec(MAX(wait, 0));
        ppoll(sources, G_N_ELEMENTS(sources), is_live || !is_shown ? &timeout : NULL, NULL);

        bool hung_up = sources[0].revents & ~POLLIN;
        if (hung_up || (sources[0].revents && !top_read_keys(&top->screen, &top->board)) ||
            !obey_signals(top, signal_fd))
            return;
        if (sources[1].revents)
            finish(top);
        else if (is_live && !top->screen.paused && clock_now() >= top->update_at)
            update(top);
    }
}

/** Leaves on stderr what `attach` would have. */
static int report(const struct top *top)
{
    const GPtrArray *lines = top->board.summary->lines;
    for (unsigned index = 0; index < lines->len; index++)
        message_note("%s", (const char *)lines->pdata[index]);
    g_autoptr(GPtrArray) warnings = board_warnings(&top->board);
    for (unsigned index = 0; index < warnings->len; index++)
        message_warning(warnings->pdata[index]);
    return top->failed ? message_error(&top->error) : STATUS_DONE;
}

static int watch(struct top *top, struct measure measure, int signal_fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", top->options.pid);
    struct task_stat stat = {0};
    top->screen = (struct top_screen){
        &top->options, procfs_read_stat(AT_FDCWD, path, &stat) ? stat.name.text : "process"};
    top->board = board_make(top->output, top->recording, measure);
    show(top, signal_fd);
    terminal_close();
    if (!top->screen.ended)
        finish(top);
    int status = report(top);
    board_clear(&top->board);
    return status;
}

static int run_top(int argc, char **argv)
{
    const struct argp argp = {
        (const struct argp_option[]){
            {"interval", 'i', "TIME", 0, "Update the display this often (default 1s)"}, {0}},
        parse_top,
        "PID",
        "Show the hottest functions of a running process, live. Press ? there for the keys."
        "\vExample: sampler top 4242 --mode wall",
        (const struct argp_child[]){{&sampling_argp}, {&selection_argp}, {0}},
    };
    SCOPED(output_guard) struct output *output = output_create("text");
    struct top top = {recording_default_options(), output, SECOND};
    argp_parse(&argp, argc, argv, 0, NULL, &top);

    SCOPED(profile_guard) struct profile *model = profile_create(top.options.mode);
    SCOPED(selection_clear) struct selection selection = {0};
    if (!output_select(output, model, &selection, &top.error) || !terminal_open(&top.error))
        return message_error(&top.error);
    SCOPED(descriptor_close) int signal_fd = signals_take_over();
    SCOPED(recording_guard) struct recording *recording = top.recording =
        recording_start(&top.options, &top.error);
    return recording ? watch(&top, selection.measure, signal_fd) : message_error(&top.error);
}

static const struct command top_command = {"top", "PID", "Show the hottest functions, live", 35,
                                           run_top};
REGISTER_COMMAND(top_command);
