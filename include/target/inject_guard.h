#pragma once

#include "target/process.h"

/** What a process can be made to do without harm. */
enum inject_clearance {
    INJECT_REFUSED,
    INJECT_MEMORY_CALLS, // mmap, mprotect, madvise, munlock and those of the call stub.
    INJECT_SOCKET_WAITS, // Also getsockopt and ppoll.
    INJECT_SELF_READS,   // Also gettid and process_vm_readv.
};

/**
 * Refuses, without touching it, a process that is stopped, has a shadow stack, or has a seccomp
 * filter that might kill it. A filter passes if we are under the same one and a child of ours
 * survives the calls, or if the user trusts it.
 */
MUST_CHECK enum inject_clearance inject_guard(struct process *process, bool trust_seccomp,
                                              struct error *err);
