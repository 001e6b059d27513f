#include "recording/launch.h"

#include "base/descriptor.h"
#include "recording/signals.h"
#include "target/children.h"

#include <errno.h>
#include <glib.h>
#include <sys/prctl.h>
#include <sys/socket.h>

struct launch {
    pid_t pid;
    const char *program;
    int channel; // We send one byte to release the child. It answers with an errno, or hangs up.
    bool released;
};

static _Noreturn void run_child(int channel, char **argv, bool stdout_to_stderr)
{
    char go;
    if (read(channel, &go, 1) != 1)
        _exit(1);
    if (stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    signals_restore_for_exec();
    execvp(argv[0], argv);
    int errnum = errno;
    send(channel, &errnum, sizeof errnum, MSG_NOSIGNAL);
    _exit(errnum == ENOENT ? 127 : 126);
}

struct launch *launch_prepare(char **argv, bool stdout_to_stderr, struct error *err)
{
    // Yama lets us trace descendants only, and an orphan would stop being one.
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fail(err, errno, NULL, "cannot start %s", argv[0]);
        return NULL;
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], argv, stdout_to_stderr);
    }
    if (pid < 0)
        fail(err, errno, "raise the limit on processes (`ulimit -u`, or the container's)",
             "cannot start %s", argv[0]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NULL;
    }
    children_watch(pid);
    struct launch *launch = g_new(struct launch, 1);
    *launch = (struct launch){pid, argv[0], ends[0]};
    return launch;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

void launch_release(struct launch *launch)
{
    if (!launch->released)
        send(launch->channel, "", 1, MSG_NOSIGNAL);
    launch->released = true;
}

bool launch_await_exec(struct launch *launch, struct error *err)
{
    int errnum;
    return recv(launch->channel, &errnum, sizeof errnum, MSG_WAITALL) != sizeof errnum ||
           launch_explain_failure(launch->program, errnum, err);
}

bool launch_explain_failure(const char *program, int errnum, struct error *err)
{
    return fail(err, errnum,
                errnum == ENOENT ? "check its name, PATH, and the interpreter on its first line"
                                 : "check that it is a program, and that you may execute it",
                "cannot run %s", program);
}

void launch_destroy(struct launch *launch)
{
    if (launch)
        descriptor_close(&launch->channel);
    g_free(launch);
}
