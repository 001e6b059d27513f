#include "code/jit_finder.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/warning.h"
#include "target/procfs.h"
#include "target/root_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

struct jit_finder {
    struct process *process;
    int64_t process_start; // On the monotonic clock.
    pid_t own_pid;         // In its own namespace.
    uid_t user[3];         // Its real and file-system users, and its namespace's root.
    int tmp;
    char map_path[32];
    struct stat map; // The last one seen, taken or refused.
    bool map_is_open;
    ino_t dump_inode;
};

/** Leaves what we knew if the process has ended. */
static void read_identity(struct jit_finder *finder)
{
    int directory = process_directory(finder->process);
    g_autofree char *status = procfs_read(directory, "status", NULL);
    g_autofree char *uid_map = procfs_read(directory, "uid_map", NULL);
    const char *users = procfs_field(status, "Uid"), *pids = procfs_field(status, "NSpid");
    if (users)
        sscanf(users, "%u %*u %*u %u", &finder->user[0], &finder->user[1]);
    if (uid_map)
        sscanf(uid_map, " 0 %u", &finder->user[2]);
    for (char *end; pids && g_ascii_isdigit(*pids); pids = end + strspn(end, " \t"))
        finder->own_pid = (pid_t)strtol(pids, &end, 10);
}

/** Kept open: the JVM can write its map as it exits. */
static void open_tmp(struct jit_finder *finder)
{
    SCOPED(descriptor_close) int root = process_open_file(finder->process, "root", O_PATH);
    int tmp = root < 0 ? -1 : root_path_locate(root, "/tmp");
    if (tmp >= 0) {
        descriptor_close(&finder->tmp);
        finder->tmp = tmp;
    }
}

struct jit_finder *jit_finder_create(struct process *process)
{
    struct jit_finder *finder = g_new(struct jit_finder, 1);
    *finder = (struct jit_finder){process_ref(process), .own_pid = process_pid(process), .tmp = -1};
    struct task_stat stat;
    if (process_read_stat(process, &stat))
        finder->process_start = stat.start_time - (clock_read(CLOCK_BOOTTIME) - clock_now());
    read_identity(finder);
    g_snprintf(finder->map_path, sizeof finder->map_path, "/tmp/perf-%d.map", finder->own_pid);
    open_tmp(finder);
    return finder;
}

void jit_finder_destroy(struct jit_finder *finder)
{
    if (!finder)
        return;
    descriptor_close(&finder->tmp);
    process_unref(finder->process);
    g_free(finder);
}

bool jit_finder_process_is_alive(const struct jit_finder *finder)
{
    return process_is_alive(finder->process);
}

static bool may_own(struct jit_finder *finder, uid_t owner)
{
    read_identity(finder); // A server drops its privileges after it starts.
    const uid_t *user = finder->user;
    return owner == 0 || owner == user[0] || owner == user[1] || owner == user[2];
}

/** Opens `name` in `folder` unless it is a link, which could point us at any file. */
static struct jit_file *open_trusted(struct jit_finder *finder, int folder, const char *name,
                                     const char *path, const struct jit_format *format)
{
    SCOPED(descriptor_close) int located = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status = {0};
    int fd = located < 0 ? -1 : root_path_open_regular(located, &status);
    const char *fault = fd >= 0                   ? NULL
                        : errno != EINVAL         ? g_strerror(errno)
                        : S_ISLNK(status.st_mode) ? "it is a symbolic link"
                                                  : "it is not a regular file";
    if (!fault && may_own(finder, status.st_uid))
        return jit_file_open(fd, path, format, finder->process_start);
    descriptor_close(&fd);
    warning_add("ignoring the %s %s of process %d: %s", format->title, path,
                process_pid(finder->process),
                fault ? fault : "its owner is neither the process's user nor root");
    return NULL;
}

struct jit_file *jit_finder_perf_map(struct jit_finder *finder)
{
    const char *name = strrchr(finder->map_path, '/') + 1;
    const struct stat *last = &finder->map;
    struct stat status;
    if (fstatat(finder->tmp, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return NULL;
    // While we hold a file open, no other can get its inode.
    if (status.st_ino == last->st_ino && status.st_dev == last->st_dev &&
        (finder->map_is_open || (status.st_uid == last->st_uid && status.st_mode == last->st_mode)))
        return NULL;
    struct jit_file *file =
        open_trusted(finder, finder->tmp, name, finder->map_path, &perf_map_format);
    finder->map = status;
    finder->map_is_open = file;
    return file;
}

/** A forked child also has its parent's, which serves only until it has its own. */
static const struct mapping *find_jitdump(const struct jit_finder *finder, const struct maps *maps)
{
    const struct mapping *found = NULL;
    for (const struct mapping *each = maps->mapping; each < maps->mapping + maps->count; each++) {
        const char *name = each->executable ? strrchr(each->path, '/') : NULL;
        if (name && g_str_has_prefix(name, "/jit-") && g_str_has_suffix(name, ".dump") &&
            (!found || atoi(name + strlen("/jit-")) == finder->own_pid))
            found = each;
    }
    return found;
}

/** For a process under chroot, /proc gives paths that begin with its root. */
static int locate_folder(struct process *process, const char *path)
{
    SCOPED(descriptor_close) int root = process_open_file(process, "root", O_PATH);
    char prefix[PATH_MAX];
    ssize_t length = readlinkat(process_directory(process), "root", prefix, sizeof prefix);
    if (length > 1 && strncmp(path, prefix, (size_t)length) == 0 && path[length] == '/')
        path += length;
    g_autofree char *folder = g_path_get_dirname(path);
    return root < 0 ? -1 : root_path_locate(root, folder);
}

struct jit_file *jit_finder_jitdump(struct jit_finder *finder, const struct maps *maps)
{
    if (finder->tmp < 0)
        open_tmp(finder);
    const struct mapping *mapping = find_jitdump(finder, maps);
    if (!mapping || mapping->inode == finder->dump_inode)
        return NULL;
    finder->dump_inode = mapping->inode;
    SCOPED(descriptor_close) int folder = locate_folder(finder->process, mapping->path);
    if (folder < 0 || mapping->deleted) {
        warning_add("cannot read the jitdump %s of process %d: %s", mapping->path,
                    process_pid(finder->process),
                    mapping->deleted ? "it was deleted" : g_strerror(errno));
        return NULL;
    }
    struct jit_file *file = open_trusted(finder, folder, strrchr(mapping->path, '/') + 1,
                                         mapping->path, &jitdump_format);
    if (file)
        jit_file_follow_writer(file, finder->process, maps);
    return file;
}
