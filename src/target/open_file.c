#include "target/open_file.h"

#include "target/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static char *link_path(struct process *process, pid_t tid, int fd)
{
    return g_strdup_printf("/proc/%d/task/%d/fd/%d", process_pid(process), tid, fd);
}

static bool describe(struct process *process, pid_t tid, int fd, struct statx *file)
{
    g_autofree char *path = link_path(process, tid, fd);
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, file) == 0;
}

static enum open_file_kind device_kind(unsigned major, unsigned minor)
{
    // From the kernel's Documentation/admin-guide/devices.txt.
    enum {
        ZERO = 5,
        FULL = 7,
        RANDOM = 8,
        URANDOM = 9,
        LAST_TERMINAL_MINOR = 2
    };
    if (major == MEM_MAJOR &&
        (minor == ZERO || minor == FULL || minor == RANDOM || minor == URANDOM))
        return OPEN_FILE_ENDLESS;
    if (major == TTY_MAJOR || (major == TTYAUX_MAJOR && minor <= LAST_TERMINAL_MINOR) ||
        major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT)
        return OPEN_FILE_TERMINAL;
    return OPEN_FILE_OTHER;
}

enum open_file_kind open_file_kind(struct process *process, pid_t tid, int fd)
{
    struct statx file;
    if (!describe(process, tid, fd, &file))
        return OPEN_FILE_OTHER;
    if (S_ISCHR(file.stx_mode))
        return device_kind(file.stx_rdev_major, file.stx_rdev_minor);
    return S_ISFIFO(file.stx_mode)   ? OPEN_FILE_PIPE
           : S_ISSOCK(file.stx_mode) ? OPEN_FILE_SOCKET
                                     : OPEN_FILE_OTHER;
}

bool open_file_blocks(struct process *process, pid_t tid, int fd)
{
    g_autofree char *path = g_strdup_printf("task/%d/fdinfo/%d", tid, fd);
    g_autofree char *info = procfs_read(process_directory(process), path, NULL);
    return info && !(procfs_number(info, "flags", 8, O_NONBLOCK) & O_NONBLOCK);
}

static bool is_listed_as_unix_stream(struct process *process, pid_t tid, int fd)
{
    struct statx file;
    g_autofree char *table = process_read_file(process, "net/unix", NULL);
    if (!table || !describe(process, tid, fd, &file))
        return false;
    char *rest = table;
    for (char *line; (line = strsep(&rest, "\n"));) {
        unsigned type;
        unsigned long long inode;
        if (sscanf(line, "%*s %*s %*s %*s %x %*s %llu", &type, &inode) == 2 &&
            inode == file.stx_ino)
            return type == SOCK_STREAM;
    }
    return false;
}

bool open_file_is_stream(struct process *process, pid_t tid, int fd)
{
    g_autofree char *path = link_path(process, tid, fd);
    char protocol[32] = "";
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
        return false;
    // Before Linux 5.15 every kind of Unix socket had the one name.
    if (strcmp(protocol, "UNIX") == 0)
        return is_listed_as_unix_stream(process, tid, fd);
    return strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0;
}

char *open_file_name(struct process *process, pid_t tid, int fd)
{
    g_autofree char *path = link_path(process, tid, fd);
    return g_file_read_link(path, NULL);
}
