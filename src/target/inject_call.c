#include "base/clock.h"
#include "target/children.h"
#include "target/inject.h"
#include "target/padding.h"

#include <errno.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define CALL_PATIENCE (10 * SECOND)
#define SPIN (100 * MICROSECOND)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

// The kernel kills a thread that faults with the fault's signal blocked.
static const uint64_t FAULTS = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                               SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    GONE = -1,
    LATE = -2,
};

struct stack_image {
    uint8_t frame[CALL_FRAME_SIZE];
    uint8_t data[INJECT_DATA_SIZE];
};

void injection_add(struct injection *injection, struct call_step step)
{
    g_assert(injection->plan.count < CALL_STEPS);
    injection->plan.step[injection->plan.count++] = step;
}

static void place_data(uint64_t *value, uint64_t frame)
{
    if (*value - INJECT_DATA(0) < INJECT_DATA_SIZE)
        *value += frame + offsetof(struct stack_image, data) - INJECT_DATA(0);
}

static bool write_frame(const struct hold *hold, uint64_t frame, const struct injection *injection,
                        uint64_t mask)
{
    struct call_plan plan = injection->plan;
    for (struct call_step *step = plan.step; step < plan.step + plan.count; step++) {
        place_data(&step->result_area, frame);
        for (int index = 0; index < SYSCALL_ARGUMENTS; index++)
            place_data(&step->argument[index], frame);
    }
    struct stack_image image;
    arch_build_call_frame(image.frame, &plan, hold->tid, &hold->context, mask);
    memcpy(image.data, injection->data, sizeof image.data);
    // Only ptrace's own writes make the main stack grow.
    return process_write_through(hold->process, hold->tid, frame, &image, sizeof image) ||
           padding_write_code(hold, frame, (const uint8_t *)&image, sizeof image);
}

static bool fail_request(const struct hold *hold, struct error *err)
{
    return fail(err, errno, NULL, "cannot make a call in thread %d", hold->tid);
}

bool inject_commit(struct hold *hold, uint64_t frame, const struct injection *injection,
                   struct error *err)
{
    size_t size;
    const uint8_t *code = arch_call_stub(&size);
    uint64_t stub = padding_place(hold, PADDING_CALL, code, size), mask;
    if (!stub)
        return fail(err, 0, "`--mode cpu` and `--mode wall` need no such room",
                    "process %d has no room after its code for the stub that makes calls",
                    process_pid(hold->process));
    struct thread_context in_stub = hold->context;
    arch_enter_call_stub(&in_stub, stub, frame);
    return (ptrace(PTRACE_GETSIGMASK, hold->tid, sizeof mask, &mask) == 0 &&
            write_frame(hold, frame, injection, mask) && arch_write_context(hold->tid, &in_stub)) ||
           fail_request(hold, err);
}

/** Returns the status of the thread's next stop, which stays unconsumed; or GONE or LATE. */
static int await_stop(struct hold *hold, int64_t deadline)
{
    for (int64_t began = clock_now(), now = began; now < deadline; now = clock_now()) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)hold->tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return GONE;
        if (info.si_pid) {
            hold->stopped = info.si_code == CLD_TRAPPED;
            return hold->stopped || !children_reap(hold->tid) ? info.si_status : GONE;
        }
        if (now < began + SPIN)
            sched_yield();
        else
            children_await_change(MILLISECOND);
    }
    return LATE;
}

static int resume(struct hold *hold, enum __ptrace_request request, int signal, int64_t deadline)
{
    hold->stopped = false;
    ptrace(request, hold->tid, NULL, signal); // If the thread was killed, the wait tells.
    return await_stop(hold, deadline);
}

static bool is_signal_stop(int status)
{
    return status > 0 && status < NSIG;
}

/** Runs the stub until it is about to restore the signal mask. Returns the last status. */
static int run_until_done(struct hold *hold)
{
    uint64_t done =
        padding_last_address(hold->process, PADDING_CALL) + arch_call_stub_done_offset();
    int64_t deadline = clock_now() + CALL_PATIENCE;
    for (int status = 0;;) {
        status = resume(hold, PTRACE_SYSCALL, is_signal_stop(status) ? status : 0, deadline);
        struct thread_context context;
        if (status == SYSCALL_STOP) {
            if (arch_read_context(hold->tid, &context) &&
                arch_context_regs(&context).value[ARCH_REG_PC] == done)
                return status;
        } else if (!is_signal_stop(status) && status != (PTRACE_EVENT_STOP << 8 | SIGTRAP)) {
            return status;
        }
    }
}

/** Leaves a stub that did not finish to finish alone. */
static bool give_up(struct hold *hold, int status, struct error *err)
{
    pid_t pid = process_pid(hold->process);
    bool late = status == LATE;
    if (late && ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL) == 0)
        status = await_stop(hold, clock_now() + SECOND);
    hold->signal = is_signal_stop(status) ? status : 0;
    hold->job_control = status >> 8 == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
    if (hold->job_control)
        return fail(err, 0, "continue it with `kill -CONT`", "process %d is stopped", pid);
    if (late)
        return fail(err, ETIMEDOUT, "`sampler dump` shows what it waits for",
                    "a call in thread %d of process %d has not returned", hold->tid, pid);
    return fail(err, ESRCH, NULL, "thread %d of process %d ended during a call", hold->tid, pid);
}

void inject_reenter_syscall(struct hold *hold)
{
    uint64_t mask;
    if (!hold->stopped || !hold->tracer || hold->job_control || hold->signal ||
        !arch_has_left_syscall(hold->tid, &hold->context) ||
        ptrace(PTRACE_SETOPTIONS, hold->tid, NULL, PTRACE_O_TRACESYSGOOD) != 0 ||
        ptrace(PTRACE_GETSIGMASK, hold->tid, sizeof mask, &mask) != 0)
        return;
    // The kernel queues a signal again if we hand it back blocked.
    uint64_t deferred = 0;
    int status = 0;
    while (is_signal_stop(status = resume(hold, PTRACE_SYSCALL, status, NEVER))) {
        deferred |= mask | SIGNAL_BIT(status);
        ptrace(PTRACE_SETSIGMASK, hold->tid, sizeof deferred, &deferred);
    }
    if (deferred)
        ptrace(PTRACE_SETSIGMASK, hold->tid, sizeof mask, &mask);
}

bool inject_into(struct hold *hold, uint64_t frame, struct injection *injection, struct error *err)
{
    // Without this option, a system call stop turns into a fatal SIGTRAP if we are killed.
    int64_t began = clock_now();
    uint64_t mask;
    if ((hold->tracer && ptrace(PTRACE_SETOPTIONS, hold->tid, NULL, PTRACE_O_TRACESYSGOOD) != 0) ||
        ptrace(PTRACE_GETSIGMASK, hold->tid, sizeof mask, &mask) != 0)
        return fail_request(hold, err);
    if (!inject_commit(hold, frame, injection, err))
        return false;
    mask |= ~FAULTS;
    ptrace(PTRACE_SETSIGMASK, hold->tid, sizeof mask, &mask);

    int status = run_until_done(hold);
    if (status != SYSCALL_STOP)
        return give_up(hold, status, err);
    struct stack_image image;
    bool has_results =
        process_read_through(hold->process, hold->tid, frame, &image, sizeof image) == sizeof image;

    // This stop comes after the mask is restored and before any signal is taken.
    ptrace(PTRACE_INTERRUPT, hold->tid, NULL, NULL);
    status = resume(hold, PTRACE_CONT, 0, clock_now() + CALL_PATIENCE);
    if (status >> 8 != PTRACE_EVENT_STOP)
        return give_up(hold, status, err);
    hold->job_control = (status & 0xff) != SIGTRAP;
    if (has_results)
        arch_read_call_results(image.frame, &injection->plan, &hold->context);
    if (!arch_write_context(hold->tid, &hold->context) || !has_results)
        return fail_request(hold, err);
    memcpy(injection->data, image.data, sizeof image.data);
    // Room that was untouched must look so next time.
    (void)!process_write_through(hold->process, hold->tid, frame, &(struct stack_image){0},
                                 sizeof image);
    injection->duration = clock_now() - began;
    return true;
}
