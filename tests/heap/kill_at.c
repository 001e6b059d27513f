/*
 * `kill_at N COMMAND...` runs the sampler, and kills it once it has made N ptrace requests and
 * writes to another's memory. Exits with 0 if it did, and with 2 if the sampler succeeded sooner.
 */
#include "filter.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    long steps = atol(argv[1]);
    pid_t sampler = fork();
    if (sampler == 0) {
        raise(SIGSTOP);
        filter_call(SYS_ptrace, SECCOMP_RET_TRACE);
        filter_call(SYS_pwrite64, SECCOMP_RET_TRACE);
        filter_call(SYS_process_vm_writev, SECCOMP_RET_TRACE);
        setenv("ASAN_OPTIONS", "detect_leaks=0", true); // Its leak check needs ptrace.
        execvp(argv[2], argv + 2);
        REQUIRE(false);
    }
    int status;
    waitpid(sampler, &status, WUNTRACED);
    REQUIRE(ptrace(PTRACE_SEIZE, sampler, NULL,
                   PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD |
                       PTRACE_O_EXITKILL) == 0);
    kill(sampler, SIGCONT);
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) != sampler || WIFSTOPPED(status);) {
        REQUIRE(tid > 0);
        int event = status >> 16;
        if (WSTOPSIG(status) == (SIGTRAP | 0x80))
            kill(sampler, SIGKILL); // The step has just been made.
        else if (event == PTRACE_EVENT_SECCOMP && --steps == 0)
            ptrace(PTRACE_SYSCALL, tid, NULL, NULL);
        else if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, tid, NULL, event ? 0 : WSTOPSIG(status));
    }
    return steps <= 0 ? 0 : status == 0 ? 2 : 1;
}
