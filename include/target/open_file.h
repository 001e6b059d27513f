#pragma once

#include "target/process.h"

/* What a descriptor of the target's thread `tid` is. None of these waits on a file system. */

enum open_file_kind {
    OPEN_FILE_OTHER,
    OPEN_FILE_PIPE,
    OPEN_FILE_SOCKET,
    OPEN_FILE_TERMINAL,
    OPEN_FILE_ENDLESS, // The zero, full and random devices.
};

enum open_file_kind open_file_kind(struct process *process, pid_t tid, int fd);

/** False if it is O_NONBLOCK, or cannot be told. */
bool open_file_blocks(struct process *process, pid_t tid, int fd);

/** Whether a socket carries bytes, not messages. */
bool open_file_is_stream(struct process *process, pid_t tid, int fd);

/** Returns its path, or the like of `socket:[123]`, to g_free; NULL if it is closed. */
char *open_file_name(struct process *process, pid_t tid, int fd);
