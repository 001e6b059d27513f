#pragma once

#include <stdbool.h>

/** System calls that seccomp filters often deny, some by killing the caller, as systemd's do. */
enum filtered_call {
    FILTERED_PTRACE,
    FILTERED_PROCESS_VM, // process_vm_readv and process_vm_writev.
    FILTERED_SCHED_SETATTR,
    FILTERED_ROBUST_LIST,
    FILTERED_CALLS
};

/** Whether we may make the call. Under a filter, a child tries it once, to no effect. */
bool seccomp_allows(enum filtered_call call);
