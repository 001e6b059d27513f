#pragma once

#include "arch/syscall.h"

enum activity_kind {
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE, // Waiting for a CPU.
    ACTIVITY_SLEEP,
    ACTIVITY_DISK, // In a wait that signals do not end: storage, a kernel lock, vfork.
    ACTIVITY_STOPPED,
};

/** What a thread was doing. */
struct activity {
    enum activity_kind kind;
    struct syscall call; // If it was blocked in one.
};

struct activity_text {
    char text[48];
};

/** The kind of a blocked thread whose `stat` file shows `state`. */
enum activity_kind activity_blocked_kind(char state);

/** `running`, `runnable`, `sleep: futex`, `disk` or `stopped`. */
struct activity_text activity_describe(const struct activity *activity);

/** Whether a stop would leave this blocked thread's wait, and its timeout, exactly as they are. */
bool activity_survives_stop(const struct activity *activity);

/** `futex`, or `syscall 470` for one newer than our headers. */
struct activity_text syscall_name(const struct syscall *call);

/** Whether the call's whole purpose is to wait. A `read` may or may not. */
bool syscall_is_wait(const struct syscall *call);

/** Gives the address of the futex that the call waits on. */
MUST_CHECK bool syscall_futex(const struct syscall *call, uint64_t *address);

/** Gives the descriptor that the call works on. */
MUST_CHECK bool syscall_descriptor(const struct syscall *call, int *fd);
