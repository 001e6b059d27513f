/* Starts the setuid-root program in argv again and again. Fails if one ran without its privilege.
 * Each child first uses $CPU_BEFORE_EXEC nanoseconds. */
#include "target.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/wait.h>

static atomic_bool finishing;

static void on_sigterm(int number)
{
    finishing = number;
}

static int effective_user(pid_t zombie)
{
    char path[32], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", zombie);
    int fd = open(path, O_RDONLY), user;
    REQUIRE(read(fd, status, sizeof status - 1) > 0 &&
            sscanf(strstr(status, "\nUid:"), "\nUid: %*d %d", &user) == 1);
    close(fd);
    return user;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1 && geteuid() != 0);
    signal(SIGTERM, on_sigterm);
    ready();
    long started = 0, unprivileged = 0;
    for (; !finishing || started < 20; started++) {
        pid_t child = fork();
        if (child == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
            for (const char *age = getenv("CPU_BEFORE_EXEC");
                 time_on(CLOCK_THREAD_CPUTIME_ID) < (age ? atol(age) : 200000);) {
            }
            _exit(execv(argv[1], argv + 1));
        }
        REQUIRE(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
        unprivileged += effective_user(child) != 0;
        waitpid(child, NULL, 0);
    }
    printf("%ld started, %ld without privilege\n", started, unprivileged);
    return unprivileged > 0;
}
