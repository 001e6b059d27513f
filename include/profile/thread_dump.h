#pragma once

#include "profile/profile.h"
#include "target/activity.h"
#include "target/procfs.h"

/** One thread at one moment. */
struct dumped_thread {
    pid_t pid, tid;
    struct task_name process_name, name;
    bool was_read; // If not, the rest is unset.
    struct activity activity;
    const char *file; // What the descriptor of its system call is; or NULL. Interned in `stacks`.
    uint32_t stack;
};

/** Every thread's state and stack, once. */
struct thread_dump {
    struct profile *stacks; // Named. It has no samples.
    GArray *threads;        // Of struct dumped_thread, by process and thread id.
};

void thread_dump_clear(struct thread_dump *dump);
