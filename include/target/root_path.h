#pragma once

#include "base/attributes.h"

#include <sys/stat.h>

/* Files that a target controls. No link leads out of its root, and no FIFO or device is opened. */

/**
 * Resolves `path` as a process whose root folder is `root` would. Returns an O_PATH descriptor, or
 * -1 with errno. Unlike openat2's RESOLVE_IN_ROOT, it works on old kernels and under any seccomp
 * profile.
 */
MUST_CHECK int root_path_locate(int root, const char *path);

/**
 * Opens for reading what the O_PATH descriptor `located` stands for, and fills `status`. Returns -1
 * with errno, which is EINVAL if it is no regular file.
 */
MUST_CHECK int root_path_open_regular(int located, struct stat *status);

/** Both of the above. */
MUST_CHECK int root_path_open(int root, const char *path);
