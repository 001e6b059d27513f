#include "arch/thread_context.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool arch_read_context(pid_t tid, struct thread_context *context)
{
    struct iovec buffer = {&context->raw, sizeof context->raw};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) != 0)
        return false;
    errno = ENOEXEC;
    return buffer.iov_len == sizeof context->raw;
}

bool arch_write_context(pid_t tid, const struct thread_context *context)
{
    struct user_regs_struct raw = context->raw;
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&raw, sizeof raw}) == 0;
}
