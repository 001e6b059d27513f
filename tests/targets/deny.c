/*
 * deny CALL,CALL... COMMAND...: runs it under a seccomp filter that fails those calls with EPERM.
 * With `fatally` in the list, the filter kills the caller instead.
 */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

#define CALL(name)                                                                                 \
    {                                                                                              \
#name, SYS_##name                                                                          \
    }
static const struct {
    const char *name;
    unsigned number;
} CALLS[] = {CALL(bpf),    CALL(perf_event_open), CALL(process_vm_readv), CALL(process_vm_writev),
             CALL(ptrace), CALL(sched_setattr),   CALL(get_robust_list)};
enum {
    KNOWN = sizeof CALLS / sizeof *CALLS
};

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    struct sock_filter filter[2 * KNOWN + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned verdict =
        strstr(argv[1], "fatally") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
    unsigned short length = 1;
    for (size_t index = 0; index < KNOWN; index++) {
        if (!strstr(argv[1], CALLS[index].name))
            continue;
        filter[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[index].number, 0, 1);
        filter[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict);
    }
    REQUIRE(length > 1);
    filter[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, filter}) == 0);
    REQUIRE(execvp(argv[2], argv + 2) == 0);
}
