#include "base/scheduling.h"

#include "base/seccomp.h"

#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/** The first version of the kernel's struct sched_attr, whose header clashes with glibc's. */
struct scheduling_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

// The shortest that the kernel grants. A thread with a shorter slice preempts one with a longer.
enum {
    SLICE_NANOSECONDS = 100000
};

static bool read_attributes(struct scheduling_attributes *attributes)
{
    return syscall(SYS_sched_getattr, 0, attributes, sizeof *attributes, 0) == 0;
}

bool scheduling_ask_for_promptness(void)
{
    prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    struct scheduling_attributes attributes = {0};
    if (!read_attributes(&attributes) || attributes.policy != SCHED_OTHER)
        return attributes.policy == SCHED_FIFO || attributes.policy == SCHED_RR;
    attributes.runtime = SLICE_NANOSECONDS;
    return seccomp_allows(FILTERED_SCHED_SETATTR) &&
           syscall(SYS_sched_setattr, 0, &attributes, 0) == 0 && read_attributes(&attributes) &&
           attributes.runtime == SLICE_NANOSECONDS;
}
