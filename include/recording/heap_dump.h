#pragma once

#include "heap/totals.h"
#include "target/procfs.h"

struct heap_dump {
    pid_t pid;
    struct task_name name;
    struct heap_totals totals;
    struct resident_memory resident;
};

/** Asks the allocators of `pid` for their totals, and hooks nothing. */
MUST_CHECK bool heap_dump_take(pid_t pid, bool trust_seccomp, struct heap_dump *dump,
                               struct error *err);
