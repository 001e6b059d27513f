#include "target/privilege.h"

#include "target/inject.h"
#include "target/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

static bool grants_privilege(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 &&
           (file.st_mode & S_ISUID || (file.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

/** Our way to the file that thread `tid` names with the string at `address`. */
static char *path_through_proc(struct process *process, pid_t tid, int directory, uint64_t address)
{
    char path[PATH_MAX + 1] = "";
    process_read_through(process, tid, address, path, PATH_MAX);
    if (path[0] == '/' || directory == AT_FDCWD)
        return g_strdup_printf("/proc/%d/%s/%s", tid, path[0] == '/' ? "root" : "cwd", path);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", tid, directory, path[0] ? "/" : "", path);
}

bool privilege_is_at_stake(struct process *process, pid_t tid, const struct syscall *call)
{
    bool is_at = call->number == SYS_execveat;
    g_autofree char *path = path_through_proc(
        process, tid, is_at ? (int)call->argument[0] : AT_FDCWD, call->argument[is_at]);
    return grants_privilege(path);
}

bool privilege_was_at_stake(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    return grants_privilege(path);
}

static bool effective_is_real(const char *status, const char *key)
{
    const char *ids = procfs_field(status, key);
    return ids && strtoul(ids, NULL, 10) == strtoul(ids + strspn(ids, "0123456789"), NULL, 10);
}

bool privilege_was_withheld(struct process *process)
{
    if (!privilege_was_at_stake(process_pid(process)))
        return false;
    g_autofree char *status = process_read_file(process, "status", NULL);
    return status && effective_is_real(status, "Uid") && effective_is_real(status, "Gid") &&
           procfs_number(status, "CapPrm", 16, 1) == 0 &&
           procfs_number(status, "NoNewPrivs", 10, 0) == 0;
}

bool privilege_repeat_exec(struct hold *hold)
{
    uint64_t name = process_auxv_value(hold->process, AT_EXECFN), count = 0;
    uint64_t sp = arch_context_regs(&hold->context).value[ARCH_REG_SP];
    // If the name is a script's, its arguments have been changed to suit its interpreter.
    g_autofree char *path = path_through_proc(hold->process, hold->tid, AT_FDCWD, name);
    if (!name || !grants_privilege(path) ||
        process_read_through(hold->process, hold->tid, sp, &count, sizeof count) != sizeof count)
        return false;

    // A new stack holds the count of arguments, then the arguments, NULL and the environment.
    struct injection injection = {0};
    injection_add(&injection, (struct call_step){.number = SYS_execve,
                                                 .argument = {name, sp + 8, sp + 8 * (count + 2)}});
    SCOPED(maps_guard) struct maps *maps = maps_read(hold->process);
    uint64_t frame = maps ? inject_find_room(hold, maps, false) : 0;
    return frame && inject_commit(hold, frame, &injection, NULL);
}
