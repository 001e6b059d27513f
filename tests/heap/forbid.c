/* `forbid CALL COMMAND...` runs a command under a filter that kills it for that system call. */
#include "filter.h"

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    filter_call(strcmp(argv[1], "munlock") == 0           ? SYS_munlock
                : strcmp(argv[1], "restart_syscall") == 0 ? SYS_restart_syscall
                                                          : SYS_reboot,
                SECCOMP_RET_KILL_PROCESS);
    execvp(argv[2], argv + 2);
    REQUIRE(false);
}
