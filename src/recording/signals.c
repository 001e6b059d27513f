#include "recording/signals.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int READ[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP, SIGWINCH, 0};
static const int ONLY_BLOCKED[] = {SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU, SIGXFSZ, 0};
static const int GIVEN_BACK[] = {SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, 0};

static sigset_t original_mask;
static struct sigaction original_child_action;
static struct rlimit original_limit;

static sigset_t set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}

static void make_room_for_descriptors(int any_fd)
{
    enum {
        PREPARED = 4095
    };
    getrlimit(RLIMIT_NOFILE, &original_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){original_limit.rlim_max, original_limit.rlim_max});
    // Once there are threads, each doubling of the table stalls for milliseconds.
    int highest = fcntl(any_fd, F_DUPFD_CLOEXEC, (int)MIN(original_limit.rlim_max - 1, PREPARED));
    if (highest >= 0)
        close(highest);
}

int signals_take_over(void)
{
    sigset_t read = set_of(READ), blocked = set_of(ONLY_BLOCKED);
    // A blocked signal arrives even if it is ignored, which would undo `nohup`.
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&read, SIGHUP);
    sigorset(&blocked, &blocked, &read);
    pthread_sigmask(SIG_BLOCK, &blocked, &original_mask);
    // If it were ignored, the kernel would not tell us of stops.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);

    int signal_fd = signalfd(-1, &read, SFD_CLOEXEC | SFD_NONBLOCK);
    make_room_for_descriptors(signal_fd);
    return signal_fd;
}

void signals_restore_for_exec(void)
{
    setrlimit(RLIMIT_NOFILE, &original_limit);
    sigaction(SIGCHLD, &original_child_action, NULL);
    pthread_sigmask(SIG_SETMASK, &original_mask, NULL);
}

void signals_give_back(void)
{
    sigset_t set = set_of(GIVEN_BACK);
    // One that is already waiting only asked us to finish, as we are doing.
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) {
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

struct received_signal signals_read(int signal_fd)
{
    struct signalfd_siginfo info;
    if (read(signal_fd, &info, sizeof info) != sizeof info)
        return (struct received_signal){0};
    // A terminal that hangs up tells only the session's leader.
    bool is_ours_alone = info.ssi_signo == SIGHUP && getsid(0) == getpid();
    return (struct received_signal){(int)info.ssi_signo,
                                    info.ssi_code == SI_KERNEL && !is_ours_alone};
}

void signals_stop_self(void)
{
    // The signal itself, not SIGSTOP: the kernel spares a group that no shell could continue.
    sigset_t set = set_of((const int[]){SIGTSTP, 0});
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}
