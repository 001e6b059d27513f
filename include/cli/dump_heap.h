#pragma once

#include <stdbool.h>
#include <sys/types.h>

/** `sampler dump PID --heap`, to `path` or to stdout if that is NULL. Returns the exit status. */
int dump_heap(pid_t pid, bool trust_seccomp, bool json, const char *path);
