#pragma once

#include "arch/syscall.h"
#include "target/process.h"
#include "target/procfs.h"

/** The files that some kernels and sandboxes lack. */
struct thread_features {
    bool schedstat, syscall, children, sched;
};

enum thread_file {
    THREAD_SCHEDSTAT,
    THREAD_SYSCALL,
    THREAD_STAT,
    THREAD_COMM,
    THREAD_CHILDREN,
    THREAD_SCHED,
    THREAD_FILES
};

/**
 * Watches one thread through /proc, which neither stops nor wakes it. Files stay open while
 * descriptors are plenty, since opening costs more than reading.
 */
struct thread_probe {
    struct process *process; // Borrowed.
    pid_t tid;
    struct thread_features features;
    int fd[THREAD_FILES];
    bool was_running;
    struct task_stat stat; // As of when it was last found running.
};

/** Without `schedstat`, only `cpu` is set, and in hundredths of a second. */
struct thread_times {
    int64_t cpu;   // For a thread that is on a CPU, it lags by up to a scheduler tick.
    int64_t delay; // Spent waiting for a CPU, counted when each wait ends.
    uint64_t runs; // How often it was given a CPU.
};

enum thread_position {
    THREAD_RUNNING, // Or waiting for a CPU.
    THREAD_BLOCKED,
    THREAD_EXITING, // Or gone, or dumping core.
    THREAD_DENIED,  // With errno.
};

struct thread_block {
    struct syscall call;
    struct regs regs; // The stack pointer and the pc; nothing without `syscall`.
};

struct thread_features thread_detect_features(struct process *process);

struct thread_probe thread_probe_make(struct process *process, pid_t tid,
                                      struct thread_features features);

/** Closes the files, but for `schedstat` if `keep_times`. The probe stays usable. */
void thread_probe_close(struct thread_probe *probe, bool keep_times);

/* Each of these fails once the thread is gone. */
MUST_CHECK bool thread_read_times(struct thread_probe *probe, struct thread_times *times);
MUST_CHECK bool thread_read_stat(struct thread_probe *probe, struct task_stat *stat);
MUST_CHECK bool thread_read_sched(struct thread_probe *probe, struct task_sched *sched);
bool thread_read_name(struct thread_probe *probe, struct task_name *name);

/** Fills `block` if it returns THREAD_BLOCKED. */
enum thread_position thread_read_position(struct thread_probe *probe, struct thread_block *block);

/** Appends the processes that the thread has started to an array of pid_t. */
void thread_read_children(struct thread_probe *probe, GArray *pids);
