/*
 * The kernel settles a call's fate before it stops the thread (do_signal in arm64's signal.c). It
 * forgets the number, and for a restart it steps back to the `svc` and restores x0. So only the
 * code around the pc shows a call, and a result in x0 has replaced the first argument.
 */
#include "arch/syscall.h"

#include "base/descriptor.h"
#include "instruction.h"
#include "tracee.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    LONGEST_TEXT = 1 << 16 // A status file lists the groups before the signals.
};

struct stopped_syscall arch_stopped_syscall(pid_t tid, const struct thread_context *context)
{
    const struct user_regs_struct *raw = &context->raw;
    struct stopped_syscall stopped = {SYSCALL_NONE, {-1}};
    if (raw->regs[8] > UINT16_MAX)
        return stopped;
    // The transfer stub leaves these two behind. Its result is final.
    bool left_stub = raw->regs[A64_IP1] == raw->pc && raw->regs[A64_IP0] == raw->regs[0];
    if (tracee_instruction(tid, raw->pc - A64_SIZE) == A64_SVC && !left_stub)
        stopped.outcome = SYSCALL_RETURNED;
    else if (tracee_instruction(tid, raw->pc) == A64_SVC)
        stopped.outcome = SYSCALL_RESTARTING; // Or starting: they look the same.
    else
        return stopped;
    stopped.call.number = (long)raw->regs[8];
    memcpy(stopped.call.argument, raw->regs, sizeof stopped.call.argument);
    stopped.result = (int64_t)raw->regs[0];
    return stopped;
}

/** Gives an empty text on failure. */
static char *read_proc(pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", tid, tid, name);
    SCOPED(descriptor_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = g_malloc(LONGEST_TEXT + 1);
    ssize_t length = read(fd, text, LONGEST_TEXT);
    text[MAX(length, 0)] = '\0';
    return text;
}

static uint64_t signal_set(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 16) : 0;
}

static bool handler_is_due(pid_t tid, int signal)
{
    g_autofree char *status = read_proc(tid, "status");
    uint64_t due = (signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:")) &
                   ~signal_set(status, "\nSigBlk:");
    if (signal > 0 && signal <= 64)
        due |= UINT64_C(1) << (signal - 1);
    return due & signal_set(status, "\nSigCgt:");
}

static void set_call_number(pid_t tid, int number)
{
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof number});
}

/**
 * Before Linux 5.3. /proc shows it while the thread has a call number; later kernels drop it when
 * one is set. If we are killed meanwhile, the kernel finds a result that asks for no restart.
 */
static uint64_t first_argument_from_proc(pid_t tid, long number)
{
    set_call_number(tid, (int)number);
    g_autofree char *text = read_proc(tid, "syscall");
    set_call_number(tid, -1);
    char *rest = NULL;
    if (g_ascii_strtoll(text, &rest, 10) != number || rest == text)
        return NO_FIRST_ARGUMENT;
    return g_ascii_strtoull(rest, NULL, 16);
}

/**
 * The kernel still has it, and reports it for a stop whose siginfo is that of a seccomp event. No
 * handler is due, so the program never sees this siginfo, even if we are killed.
 */
static uint64_t first_argument(pid_t tid, long number)
{
    siginfo_t real, event = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) != 0)
        return NO_FIRST_ARGUMENT;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &event);
    bool is_known = ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) >= 0;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
    if (!is_known)
        return first_argument_from_proc(tid, number);
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP ? info.seccomp.args[0] : NO_FIRST_ARGUMENT;
}

/**
 * A thread on its way back from a handler looks like one in the call that the signal interrupted,
 * but the first argument that the kernel has is rt_sigreturn's. The frame is still below sp.
 */
static bool may_come_from_handler(pid_t tid, const struct thread_context *context)
{
    const uint64_t frame_record = 16;
    struct regs regs = arch_context_regs(context);
    uint64_t record = (context->raw.sp - frame_record) & -frame_record;
    if (tracee_word(tid, record + sizeof record) != regs.value[ARCH_REG_LINK])
        return false;
    uint64_t saved = record - sizeof(struct signal_frame) +
                     offsetof(struct signal_frame, context.uc_mcontext.regs);
    for (unsigned number = ARCH_REG_COUNT; number-- > 0;) {
        if (tracee_word(tid, saved + number * sizeof(uint64_t)) != regs.value[number])
            return false;
    }
    return true;
}

static bool is_open_as(pid_t tid, uint64_t fd, const char *prefix)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/fd/%d", tid, tid, (int)fd);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name && g_str_has_prefix(name, prefix);
}

/** The signals that a thread waits for must be blocked. */
static bool is_awaitable(pid_t tid, uint64_t address)
{
    const uint64_t unblockable = 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1);
    uint64_t awaited, blocked;
    return process_vm_readv(tid, &(struct iovec){&awaited, sizeof awaited}, 1,
                            &(struct iovec){(void *)address, sizeof awaited}, 1,
                            0) == sizeof awaited &&
           ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
           (!(awaited & ~blocked & ~unblockable) || arch_first_argument_is_sure(tid));
}

/** No frame shows a handler that ran on an alternate stack, so see whether what it left makes
 * sense. */
static bool first_argument_suits(pid_t tid, const struct syscall *call)
{
    uint64_t first = call->argument[0];
    switch (call->number) {
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return is_open_as(tid, first, "anon_inode:[eventpoll]");
    case SYS_io_uring_enter:
        return call->argument[3] & IORING_ENTER_REGISTERED_RING ||
               is_open_as(tid, first, "anon_inode:[io_uring]");
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return is_open_as(tid, first, "socket:");
    case SYS_ioctl:
    case SYS_fallocate:
        return is_open_as(tid, first, "");
    case SYS_rt_sigtimedwait:
        return is_awaitable(tid, first);
    default:
        return true;
    }
}

bool arch_first_argument_is_sure(pid_t tid)
{
    // A fault cuts no call, and glibc has handlers of its own for 32 and 33 in any threaded
    // program.
    const uint64_t harmless = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | UINT64_C(3) << 31;
    g_autofree char *status = read_proc(tid, "status");
    return !(signal_set(status, "\nSigCgt:") & ~harmless);
}

/** A wait's own mask lasts until its signal is taken. Before the call, it must not apply. */
static void end_temporary_mask(pid_t tid)
{
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

bool arch_confirm_disturbed(pid_t tid, const struct thread_context *context, int signal,
                            struct syscall *call)
{
    bool is_epoll_wait = call->number == SYS_epoll_pwait || call->number == SYS_epoll_pwait2;
    bool has_mask = (is_epoll_wait || call->number == SYS_io_uring_enter) && call->argument[4];
    // An old frame may linger. An event loop then only sees the signal as having come earlier.
    if (((!is_epoll_wait || has_mask) && may_come_from_handler(tid, context)) ||
        handler_is_due(tid, signal))
        return false;
    call->argument[0] = first_argument(tid, call->number);
    if (call->argument[0] == NO_FIRST_ARGUMENT || !first_argument_suits(tid, call))
        return false;
    if (has_mask)
        end_temporary_mask(tid);
    return true;
}

static bool is_restarted_by_kernel(uint64_t number)
{
    return number == SYS_rt_sigsuspend || number == SYS_ppoll || number == SYS_pselect6 ||
           number == SYS_futex || number == SYS_nanosleep || number == SYS_clock_nanosleep ||
           number == SYS_restart_syscall || number == SYS_wait4 || number == SYS_waitid;
}

bool arch_has_left_syscall(pid_t tid, const struct thread_context *context)
{
    // A detach at a call's entry looks like a signal to it, which other calls may answer with
    // EINTR.
    return tracee_instruction(tid, context->raw.pc) == A64_SVC &&
           (is_restarted_by_kernel(context->raw.regs[8]) || handler_is_due(tid, 0));
}

bool arch_returns_from_exec(const struct thread_context *context)
{
    static const struct user_regs_struct cleared;
    return memcmp(context->raw.regs, cleared.regs, sizeof cleared.regs) == 0;
}

void arch_restart_syscall(struct thread_context *context, const struct syscall *call)
{
    context->raw.pc -= A64_SIZE;
    context->raw.regs[8] = (uint64_t)call->number;
    memcpy(context->raw.regs, call->argument, sizeof call->argument);
}
