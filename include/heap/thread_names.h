#pragma once

#include "target/process.h"

/**
 * Names the threads that the agent has sampled. The agent makes no system call to ask, since a
 * seccomp filter that comes later could kill the target for it.
 */
struct thread_names;

/** `process` is borrowed. */
struct thread_names *thread_names_create(struct process *process);

/** Accepts NULL. */
void thread_names_destroy(struct thread_names *names);

/** Names are read anew after this. */
void thread_names_begin_batch(struct thread_names *names);

/**
 * The name of the thread with this thread pointer, or of the first thread for 0. It is `[unknown]`
 * if that cannot be told, and lives until the next call.
 */
const char *thread_names_find(struct thread_names *names, uint64_t thread_pointer);
