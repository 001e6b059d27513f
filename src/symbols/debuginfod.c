#include "symbols/debuginfod.h"

#include "base/descriptor.h"
#include "base/warning.h"
#include "target/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

// A server that is down would cost its timeout once for each library.
static bool has_failed;

bool debuginfod_is_usable(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")] && !has_failed;
}

/** Starts it with both outputs in `output`, and no signal blocked. Returns an errno. */
static int start(const char *const *words, int output, pid_t *pid)
{
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "DEBUGINFOD_TIMEOUT", "10", false);
    environment = g_environ_setenv(environment, "LC_ALL", "C", true);
    environment = g_environ_unsetenv(environment, "DEBUGINFOD_VERBOSE");
    environment = g_environ_unsetenv(environment, "DEBUGINFOD_PROGRESS");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int errnum =
        posix_spawnp(pid, words[0], &actions, &attributes, (char **)(uintptr_t)words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

/** Returns what it printed, or NULL with errno. Its status is of no use: another thread may reap
 * it. */
static char *output_of(const char *const *words)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    SCOPED(descriptor_close) int reader = ends[0];
    pid_t pid;
    int errnum = start(words, ends[1], &pid);
    close(ends[1]);
    if (errnum) {
        errno = errnum;
        return NULL;
    }
    char *output = procfs_read_descriptor(reader, NULL);
    descriptor_close(&reader);
    waitpid(pid, NULL, 0);
    return output;
}

char *debuginfod_fetch(const char *kind, const char *build_id)
{
    if (!debuginfod_is_usable())
        return NULL;
    g_autofree char *output = output_of((const char *[]){"debuginfod-find", kind, build_id, NULL});
    if (!output) {
        has_failed = true;
        warning_add("DEBUGINFOD_URLS is set, but debuginfod-find cannot be run: %s\n"
                    "install it (Debian: debuginfod), or give the files with --debug-dir",
                    g_strerror(errno));
        return NULL;
    }
    if (g_file_test(g_strchomp(output), G_FILE_TEST_IS_REGULAR))
        return g_canonicalize_filename(output, NULL);
    if (!g_str_has_suffix(output, "No such file or directory")) {
        has_failed = true;
        warning_add("doing without debuginfod: %s\ncheck DEBUGINFOD_URLS",
                    *output ? output : "debuginfod-find gave no answer");
    }
    return NULL;
}
