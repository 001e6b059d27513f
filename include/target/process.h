#pragma once

#include "base/error.h"
#include "target/procfs.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/**
 * One process, for as long as it lives: once it is gone every call fails, even if its PID is
 * reused. It follows `exec`, and works when the first thread has exited. Any thread may use it.
 */
struct process;

/**
 * Opens `pid` without touching it. Refuses, with the cause and the remedy, what cannot be
 * profiled: no such process, a thread id, a kernel thread, a zombie, 32-bit code, no permission.
 */
MUST_CHECK struct process *process_open(pid_t pid, struct error *err);

struct process *process_ref(struct process *process);

/** Accepts NULL. */
void process_unref(struct process *process);
DEFINE_GUARD(process, process_unref)

pid_t process_pid(const struct process *process);

/** The descriptor of `/proc/PID`, which stays the process's own. */
int process_directory(const struct process *process);

/** Room for `padding.h` to remember where this process's stubs are. */
enum {
    PROCESS_STUBS = 4
};
_Atomic uint64_t *process_stub_addresses(struct process *process);

/** False once every thread has exited. */
bool process_is_alive(struct process *process);

/** True once every thread has let go of its memory, which is a little sooner. */
bool process_is_ending(struct process *process);

/** Fails only once the process has been waited for. */
MUST_CHECK bool process_read_stat(struct process *process, struct task_stat *stat);

MUST_CHECK bool process_read_thread_stat(struct process *process, pid_t tid,
                                         struct task_stat *stat);

/** Returns pid_t's, and none only once the process has been waited for. Some may be missing. */
GArray *process_list_threads(struct process *process);

/** Opens `name` (`exe`, `root`, `maps`, `fd/3`) in /proc through a live thread. As open(2). */
MUST_CHECK int process_open_file(struct process *process, const char *name, int flags);

/** Returns all of such a file and a NUL, to g_free, or NULL with errno. `size` may be NULL. */
char *process_read_file(struct process *process, const char *name, size_t *size);

/** What the kernel told its program for `type`, such as AT_BASE; or 0. */
uint64_t process_auxv_value(struct process *process, uint64_t type);

/** Whether the signal would not even wake a thread that is not traced. */
bool process_ignores(struct process *process, int signal);

/** Reads memory without pausing the process. Returns the bytes read before the first gap. */
size_t process_read(struct process *process, uint64_t address, void *buffer, size_t size);

/** Call it after `exec`: a child of `vfork` would go on reading its parent's memory, which lives.
 */
void process_reopen_memory(struct process *process);

/**
 * Like `process_read`, but faster, through thread `tid`. The caller vouches that `tid` is the
 * process's: it holds the thread, or checks afterwards that it still lives.
 */
size_t process_read_through(struct process *process, pid_t tid, uint64_t address, void *buffer,
                            size_t size);

/** Writes data through the held thread `tid`. */
MUST_CHECK bool process_write_through(struct process *process, pid_t tid, uint64_t address,
                                      const void *bytes, size_t size);
