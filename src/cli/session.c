#include "cli/session.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/warning.h"
#include "cli/delivery.h"
#include "cli/message.h"
#include "recording/signals.h"
#include "target/children.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#define CHORE_INTERVAL (250 * MILLISECOND) // Progress, warnings, and reaping orphans.
#define CHECKPOINT_INTERVAL (60 * SECOND)

// The recording keeps its own deadline, unless the kernel holds its threads.
#define DEADLINE_GRACE (500 * MILLISECOND)

struct session {
    const struct record_options *options;
    struct recording *recording;
    struct delivery delivery;
    int64_t began_at, write_at;
    bool interrupted, failed;
};

static bool asks_to_end(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static void pass_on(const struct record_options *options, struct received_signal received)
{
    // Until we have reaped the command, its PID cannot be another's.
    if (options->recording.launch && !received.from_terminal && children_watched_status() < 0)
        kill(options->recording.pid, received.number);
}

static void write_interim(struct session *session)
{
    if (delivery_has_interim(session->options))
        session->failed |= !delivery_interim(&session->delivery, session->recording);
}

static void obey(struct session *session, struct received_signal received)
{
    if (asks_to_end(received.number)) {
        session->interrupted = true;
        pass_on(session->options, received);
    } else if (received.number == SIGTSTP) {
        message_progress("%s", "");
        recording_suspend(session->recording);
        signals_stop_self();
        recording_resume(session->recording);
    } else if (received.number == SIGUSR1) {
        if (!delivery_has_interim(session->options))
            warning_add("SIGUSR1 writes the profile so far only to a file given to -o");
        write_interim(session);
    }
}

static void do_chores(struct session *session, int64_t now)
{
    const struct record_options *options = session->options;
    int64_t elapsed = now - session->began_at;
    if (now >= session->write_at) {
        int64_t interval = options->every ? options->every : CHECKPOINT_INTERVAL;
        session->write_at = now + interval - elapsed % interval;
        // The final profile is about to be written anyway.
        if (options->recording.duration - elapsed > 20 * MILLISECOND)
            write_interim(session);
    }
    message_warnings();
    // A progress line would garble the output of a command that shares the terminal.
    if (options->recording.launch)
        children_reap_all();
    else if (!options->quiet)
        message_progress("sampling: %" PRId64 " s, %" PRIu64 " samples; Ctrl-C ends it",
                         elapsed / SECOND, recording_sample_count(session->recording));
}

static void wait_for_end(struct session *session, int signal_fd)
{
    struct pollfd sources[] = {{recording_ended_fd(session->recording), POLLIN},
                               {signal_fd, POLLIN}};
    while (!session->interrupted && !session->failed) {
        int64_t now = clock_now();
        if (now - session->began_at - DEADLINE_GRACE > session->options->recording.duration)
            break;
        struct timespec timeout = clock_timespec(CLAMP(session->write_at - now, 0, CHORE_INTERVAL));
        ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL);
        // One Ctrl-C may end the target, the reader of our output and the recording all at once.
        for (struct received_signal received; (received = signals_read(signal_fd)).number;)
            obey(session, received);
        if (sources[0].revents)
            break;
        do_chores(session, clock_now());
    }
    message_progress("%s", "");
}

enum session_result session_record(const struct record_options *options, int signal_fd)
{
    struct error err;
    SCOPED(recording_guard) struct recording *recording =
        delivery_check(options, &err) ? recording_start(&options->recording, &err) : NULL;
    if (!recording) {
        message_error(&err);
        return SESSION_NOT_STARTED;
    }
    struct session session = {options, recording, {options}, .began_at = clock_now()};
    session.write_at = session.began_at + (options->every ? options->every : CHECKPOINT_INTERVAL);
    wait_for_end(&session, signal_fd);

    if (!recording_stop(recording, &err)) {
        message_error(&err);
        session.failed = true;
    }
    bool delivered = delivery_final(&session.delivery, recording, session.interrupted);
    return delivered && !session.failed ? SESSION_DONE : SESSION_FAILED;
}

int session_await_command(const struct record_options *options, int signal_fd)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    SCOPED(descriptor_close) int child_fd = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pollfd sources[] = {{child_fd, POLLIN}, {signal_fd, POLLIN}};
    for (children_reap_all(); children_watched_status() < 0; children_reap_all()) {
        poll(sources, G_N_ELEMENTS(sources), CHORE_INTERVAL / MILLISECOND);
        signals_read(child_fd);
        struct received_signal received = signals_read(signal_fd);
        if (received.number == SIGTSTP)
            signals_stop_self();
        else if (asks_to_end(received.number))
            pass_on(options, received);
    }
    return children_watched_status();
}
