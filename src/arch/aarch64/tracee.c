#include "tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

uint64_t tracee_word(pid_t tid, uint64_t address)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
    return errno ? 0 : (uint64_t)word;
}

uint32_t tracee_instruction(pid_t tid, uint64_t address)
{
    return (uint32_t)(tracee_word(tid, address & -UINT64_C(8)) >> address % 8 * 8);
}

size_t tracee_register_set(pid_t tid, int type, void *buffer, size_t size)
{
    struct iovec vector = {buffer, size};
    return ptrace(PTRACE_GETREGSET, tid, type, &vector) == 0 ? vector.iov_len : 0;
}

bool tracee_guards_returns(pid_t tid)
{
    const int nt_arm_gcs = 0x410;
    uint64_t features_locks_and_pointer[3] = {0};
    tracee_register_set(tid, nt_arm_gcs, features_locks_and_pointer,
                        sizeof features_locks_and_pointer);
    return features_locks_and_pointer[0] & 1;
}
