/*
 * stopper bare|libunwind PID HZ SECONDS: the baselines for pauses. It stops a thread that it has
 * seized once, and resumes it: at once, or after unwinding it with libunwind-ptrace as it comes.
 */
#include "../../targets/target.h"

#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void unwind(unw_addr_space_t space, void *context)
{
    unw_cursor_t cursor;
    REQUIRE(unw_init_remote(&cursor, space, context) == 0);
    while (unw_step(&cursor) > 0) {
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    pid_t pid = atoi(argv[2]);
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    void *context = _UPT_create(pid);
    REQUIRE(ptrace(PTRACE_SEIZE, pid, NULL, NULL) == 0);
    for (int64_t end = now() + (int64_t)(atof(argv[4]) * 1e9); now() < end;) {
        usleep((useconds_t)(1e6 / atof(argv[3])));
        REQUIRE(ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0 &&
                waitpid(pid, NULL, __WALL) == pid);
        if (strcmp(argv[1], "libunwind") == 0)
            unwind(space, context);
        REQUIRE(ptrace(PTRACE_CONT, pid, NULL, NULL) == 0);
    }
    return 0;
}
