#include "target/credentials.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static void read_line(int directory, const char *path, char *line, size_t size)
{
    g_autofree char *text = procfs_read(directory, path, NULL);
    g_strlcpy(line, text ? g_strchomp(text) : "", size);
}

static void read_confinement(int directory, struct credentials *credentials)
{
    char *label = credentials->label, enforcing[4];
    read_line(directory, "attr/current", label, sizeof credentials->label);
    // A container seldom has SELinux's own file system, so only a plain 0 rules it out.
    read_line(AT_FDCWD, "/sys/fs/selinux/enforce", enforcing, sizeof enforcing);
    if (g_str_has_suffix(label, " (enforce)") || g_str_has_suffix(label, " (kill)"))
        credentials->confinement = CONFINED_BY_APPARMOR;
    else if (g_pattern_match_simple("*:*_r:*", label) && *enforcing != '0')
        credentials->confinement = CONFINED_BY_SELINUX;
}

static bool read_ids(const char *status, const char *key, unsigned *id)
{
    const char *text = procfs_field(status, key);
    return text && sscanf(text, "%u %u %u %u", &id[0], &id[1], &id[2], &id[3]) == ID_KINDS;
}

/** An exited first thread's files belong to root, whatever the process is. */
static int open_live_thread(pid_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GArray) tids = procfs_list_ids(AT_FDCWD, tasks);
    g_array_prepend_val(tids, pid);
    for (unsigned index = 0; index < tids->len; index++) {
        g_autofree char *path = g_strdup_printf("%s/%d", tasks, g_array_index(tids, pid_t, index));
        int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct task_stat stat;
        if (directory >= 0 && procfs_read_stat(directory, "stat", &stat) && !stat.is_exiting)
            return directory;
        descriptor_close(&directory);
    }
    return -1;
}

bool credentials_read(pid_t pid, struct credentials *credentials)
{
    *credentials = (struct credentials){0};
    SCOPED(descriptor_close) int directory = open_live_thread(pid);
    g_autofree char *status = directory < 0 ? NULL : procfs_read(directory, "status", NULL);
    struct stat file;
    if (!status || fstatat(directory, "status", &file, 0) != 0 ||
        !read_ids(status, "Uid", credentials->user) || !read_ids(status, "Gid", credentials->group))
        return false;
    credentials->permitted = (uint64_t)procfs_number(status, "CapPrm", 16, 0);
    credentials->effective = (uint64_t)procfs_number(status, "CapEff", 16, 0);
    credentials->file_owner = file.st_uid;
    char first;
    credentials->is_readable = readlinkat(directory, "exe", &first, 1) >= 0 || errno != EACCES;
    read_confinement(directory, credentials);
    read_line(directory, "uid_map", credentials->user_map, sizeof credentials->user_map);
    return true;
}

bool credentials_have(const struct credentials *credentials, int capability)
{
    return credentials->effective >> capability & 1;
}

bool credentials_are_global(const struct credentials *credentials)
{
    return !*credentials->user_map || g_str_has_suffix(credentials->user_map, " 4294967295");
}
