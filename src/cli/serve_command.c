#include "base/clock.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/message.h"
#include "cli/record_options.h"
#include "cli/serve_http.h"
#include "recording/signals.h"

#include <signal.h>

#define USUAL_ADDRESS "127.0.0.1:6060"

struct serve_options {
    struct recording_options recording;
    struct output *output;
    struct http_options http;
    union address address;
    const char *token_path;
};

enum {
    OPTION_TOKEN_FILE = 0x700,
    OPTION_HEAP,
    OPTION_MAX_SECONDS,
    OPTION_MAX_REQUESTS,
};

static const struct argp_option OPTIONS[] = {
    {.doc = "Serving:", .group = 1},
    {"listen", 'l', "ADDRESS", 0,
     "PORT, IPV4:PORT or [IPV6]:PORT; :PORT is every IPv4 address (default " USUAL_ADDRESS ")"},
    {"token-file", OPTION_TOKEN_FILE, "FILE", 0,
     "Answer only requests with this bearer token. Any address but loopback needs it"},
    {"heap", OPTION_HEAP, NULL, 0,
     "Keep heap hooks in, so that /debug/pprof/heap answers at once and counts from the start"},
    {"max-seconds", OPTION_MAX_SECONDS, "TIME", 0, "The longest profile (default 300)"},
    {"max-requests", OPTION_MAX_REQUESTS, "N", 0, "The most requests open at once (default 8)"},
    {0},
};

static void parse_address(const struct argp_state *state, const char *text, union address *address)
{
    if (!address_parse(text, address))
        argp_error(state,
                   "--listen needs a port, or an IP address and a port, such as 6060, "
                   "0.0.0.0:6060 or [::1]:6060, not '%s'",
                   text_printable(text));
}

static error_t parse_serve(int key, char *argument, struct argp_state *state)
{
    struct serve_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->recording;
        state->child_inputs[1] = options->output;
        parse_address(state, USUAL_ADDRESS, &options->address);
        break;
    case 'l':
        parse_address(state, argument, &options->address);
        break;
    case OPTION_TOKEN_FILE:
        options->token_path = argument;
        break;
    case OPTION_HEAP:
        options->http.keep_heap = true;
        break;
    case OPTION_MAX_SECONDS:
        options->http.longest = argument_time(state, "--max-seconds", argument);
        if (options->http.longest < SECOND || options->http.longest > 86400 * SECOND)
            argp_error(state, "--max-seconds needs a time from 1 second to 24h");
        break;
    case OPTION_MAX_REQUESTS:
        options->http.most_requests =
            (unsigned)argument_number(state, "--max-requests", argument, 1, 128);
        break;
    case ARGP_KEY_SUCCESS:
        if (!options->token_path && !address_is_loopback(&options->address))
            argp_error(state, "other machines could read profiles from that address: add "
                              "--token-file FILE, or listen on 127.0.0.1");
        options->recording.naming = output_naming(options->output);
        break;
    default:
        return argument_only_pid(key, argument, state, &options->recording.pid);
    }
    return 0;
}

/** Returns the options of `argp` but those named, to g_free. */
static struct argp_option *options_without(const struct argp *argp, const char *const *names)
{
    GArray *kept = g_array_new(true, true, sizeof(struct argp_option));
    for (const struct argp_option *option = argp->options; option->name || option->doc; option++) {
        if (!option->name || !g_strv_contains(names, option->name))
            g_array_append_vals(kept, option, 1);
    }
    return (void *)g_array_free(kept, false);
}

static void parse_arguments(int argc, char **argv, struct serve_options *options)
{
    // A request picks the mode, and whoever reads the profile picks how it is shown.
    static const char *const left_out[] = {"mode",  "value",    "threads", "states",
                                           "lines", "annotate", NULL};
    g_autofree struct argp_option *sampling = options_without(&sampling_argp, left_out);
    g_autofree struct argp_option *selection = options_without(&selection_argp, left_out);
    const struct argp argp = {
        OPTIONS,
        parse_serve,
        "PID",
        "Answer /debug/pprof/ requests for a process, sampling only while one is open."
        "\vExample: sampler serve 4242 &\n"
        "  go tool pprof 'http://localhost:6060/debug/pprof/profile?seconds=10'",
        (const struct argp_child[]){{&(struct argp){sampling, sampling_argp.parser}},
                                    {&(struct argp){selection, selection_argp.parser}},
                                    {0}},
    };
    options->recording.mode = PROFILE_HEAP; // So that the heap's options are accepted.
    argp_parse(&argp, argc, argv, 0, NULL, options);
}

static void wait_for_work(struct desk *desk, struct http *http, int signal_fd)
{
    struct pollfd own[DESK_MODES + 1] = {[DESK_MODES] = {signal_fd, POLLIN}};
    int64_t desk_due_at = desk_watch(desk, own);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct pollfd));
    int64_t http_due_at = http_watch(http, g_array_append_vals(sources, own, G_N_ELEMENTS(own)));
    int64_t wait = MIN(desk_due_at, http_due_at) - clock_now();
    struct timespec timeout = clock_timespec(MAX(wait, 0));
    ppoll((void *)sources->data, sources->len, &timeout, NULL);
}

/** Returns false if a signal asks us to end. */
static bool obey_signals(struct desk *desk, int signal_fd)
{
    for (int number; (number = signals_read(signal_fd).number);) {
        if (number == SIGTSTP) {
            desk_suspend(desk);
            signals_stop_self();
            desk_resume(desk);
        } else if (number != SIGUSR1 && number != SIGWINCH) {
            return false;
        }
    }
    return true;
}

static void serve(struct desk *desk, struct http *http, pid_t pid, int signal_fd)
{
    while (obey_signals(desk, signal_fd)) {
        if (!desk_work(desk)) {
            message_note("process %d has ended", pid);
            return;
        }
        http_work(http);
        message_warnings();
        wait_for_work(desk, http, signal_fd);
    }
}

static int run_serve(int argc, char **argv)
{
    SCOPED(output_guard) struct output *output = output_create("pprof");
    struct token token;
    struct serve_options options = {
        recording_default_options(),
        output,
        {.output = output, .longest = 300 * SECOND, .most_requests = 8}};
    parse_arguments(argc, argv, &options);
    struct error err;
    if (options.token_path && !token_read(options.token_path, &token, &err))
        return message_error(&err);
    options.http.token = options.token_path ? &token : NULL;

    SCOPED(descriptor_close) int signal_fd = signals_take_over();
    int listener = address_listen(&options.address, &err);
    struct desk *desk =
        listener < 0 ? NULL : desk_open(&options.recording, options.http.keep_heap, &err);
    if (!desk) {
        descriptor_close(&listener);
        return message_error(&err);
    }
    struct http *http = http_start(listener, desk, &options.http, &err);
    if (http) {
        g_autofree char *address = address_text(&options.address);
        message_note("serving process %d at http://%s/debug/pprof/", options.recording.pid,
                     address);
        serve(desk, http, options.recording.pid, signal_fd);
    }
    bool is_clean = desk_close(desk);
    if (!http)
        return message_error(&err);
    http_stop(http);
    return is_clean ? STATUS_DONE : STATUS_FAILED;
}

static const struct command serve_command = {"serve", "PID", "The server behind `sampler serve`", 0,
                                             run_serve};
REGISTER_COMMAND(serve_command);
