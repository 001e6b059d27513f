#include "target/access.h"

#include "base/seccomp.h"
#include "target/credentials.h"
#include "target/remedies.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <unistd.h>

enum {
    YAMA_DESCENDANTS = 1,
    YAMA_CAPABILITY,
    YAMA_NOBODY,
    DEEPEST_ANCESTRY = 1024,
};

static int64_t status_number(pid_t pid, const char *key)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = procfs_read(AT_FDCWD, path, NULL);
    return status ? procfs_number(status, key, 10, 0) : 0;
}

bool access_check_proc(struct error *err)
{
    // NSpid lists our number in each namespace from that of /proc down to our own.
    g_autofree char *status = procfs_read(AT_FDCWD, "/proc/self/status", NULL);
    if (!status && errno != ENOENT)
        return fail(err, errno, NULL, "cannot read /proc/self/status");
    const char *pids = status ? procfs_field(status, "NSpid") : NULL;
    if (status && procfs_number(status, "Tgid", 10, 0) == getpid() &&
        (!pids || pids[strspn(pids, "0123456789")] == '\n'))
        return true;
    if (!status && access("/proc/stat", F_OK) != 0 && access("/proc/1", F_OK) != 0)
        return fail(err, 0, REMEDY_PROC, "/proc is not mounted");
    return fail(err, 0, REMEDY_PROC,
                "/proc belongs to another PID namespace, so its numbers name other processes "
                "than ours do");
}

int access_yama_scope(void)
{
    g_autofree char *text = procfs_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", NULL);
    return text ? atoi(text) : 0;
}

static bool fail_yama(int scope, struct error *err)
{
    if (scope == YAMA_DESCENDANTS)
        return fail(err, 0, REMEDY_YAMA_DESCENDANTS,
                    "Yama (ptrace_scope 1) lets a process trace only its descendants, and those "
                    "that allow it");
    if (scope == YAMA_CAPABILITY)
        return fail(err, 0, REMEDY_CAPABILITY,
                    "Yama (ptrace_scope 2) allows ptrace only with CAP_SYS_PTRACE");
    return fail(err, 0, REMEDY_YAMA_NOBODY, "Yama (ptrace_scope 3) allows ptrace to nobody");
}

bool access_check_ptrace(struct error *err)
{
    if (!seccomp_allows(FILTERED_PTRACE))
        return fail(err, 0, REMEDY_SECCOMP, "a seccomp filter denies sampler the ptrace call");
    return access_yama_scope() < YAMA_NOBODY || fail_yama(YAMA_NOBODY, err);
}

bool access_check_yama(struct error *err)
{
    int scope = access_yama_scope();
    struct credentials own;
    return scope == 0 ||
           (scope < YAMA_NOBODY && credentials_read(getpid(), &own) &&
            credentials_have(&own, CAP_SYS_PTRACE)) ||
           fail_yama(scope, err);
}

static bool is_our_descendant(pid_t pid)
{
    for (int depth = 0; pid && pid != getpid() && depth < DEEPEST_ANCESTRY; depth++)
        pid = (pid_t)status_number(pid, "PPid");
    return pid == getpid();
}

/** The other process that traces thread `tid`, or 0. */
static pid_t tracer_of(pid_t tid)
{
    pid_t thread = (pid_t)status_number(tid, "TracerPid");
    pid_t tracer = thread ? (pid_t)status_number(thread, "Tgid") : 0;
    return tracer == getpid() ? 0 : tracer ? tracer : thread;
}

static bool check_no_tracer(pid_t pid, struct error *err)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GArray) tids = procfs_list_ids(AT_FDCWD, tasks);
    pid_t tracer = 0;
    for (unsigned index = 0; index < tids->len && !tracer; index++)
        tracer = tracer_of(g_array_index(tids, pid_t, index));
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", tracer);
    struct task_stat stat;
    return !tracer || fail(err, 0, REMEDY_TRACER, "process %d (%s) is tracing it", tracer,
                           procfs_read_stat(AT_FDCWD, path, &stat) ? stat.name.text : "hidden");
}

static bool all_are(const unsigned *id, unsigned own)
{
    return id[ID_REAL] == own && id[ID_EFFECTIVE] == own && id[ID_SAVED] == own;
}

static bool fail_not_dumpable(struct error *err)
{
    return fail(err, 0, REMEDY_DUMPABLE,
                "it is not dumpable: it changed its user, runs a setuid or unreadable program, or "
                "called prctl(PR_SET_DUMPABLE, 0)");
}

/** The rules of `__ptrace_may_access` and `cap_ptrace_access_check` in the kernel. */
static bool check_credentials(const struct credentials *own, const struct credentials *target,
                              struct error *err)
{
    if (!credentials_are_global(own) && !g_str_equal(own->user_map, target->user_map))
        return fail(err, 0, REMEDY_NAMESPACE, "it is outside sampler's user namespace");
    if (credentials_have(own, CAP_SYS_PTRACE))
        return true;
    unsigned user = target->user[ID_EFFECTIVE], group = target->group[ID_EFFECTIVE];
    bool is_dumpable = target->file_owner == user;
    if (!all_are(target->user, own->user[ID_REAL]) ||
        !all_are(target->group, own->group[ID_REAL])) {
        bool switching_helps = is_dumpable && all_are(target->user, user) &&
                               all_are(target->group, group) && (!target->permitted || !user) &&
                               access_yama_scope() == 0;
        g_autofree char *as_user = g_strdup_printf(REMEDY_SAME_USER, user, group);
        return fail(err, 0, switching_helps ? as_user : REMEDY_CAPABILITY,
                    "it runs as another user or group (%u:%u) than sampler (%u:%u)", user, group,
                    own->user[ID_REAL], own->group[ID_REAL]);
    }
    if (!is_dumpable)
        return fail_not_dumpable(err);
    uint64_t lacking = target->permitted & ~own->effective;
    return !lacking ||
           fail(err, 0, REMEDY_CAPABILITY,
                "it has capabilities that sampler is missing (`capsh --decode=%" G_GINT64_MODIFIER
                "x` names them)",
                lacking);
}

static bool check_file_access(const struct credentials *own, const struct credentials *target,
                              struct error *err)
{
    return target->file_owner == own->user[ID_FILES] || credentials_have(own, CAP_DAC_OVERRIDE) ||
           !credentials_have(own, CAP_SYS_PTRACE) ||
           fail(err, 0, REMEDY_FILE_ACCESS,
                "sampler has CAP_SYS_PTRACE, but is missing the capability CAP_DAC_OVERRIDE to "
                "open the /proc files of user %u",
                target->file_owner);
}

/** What leaves no certain sign in /proc, likeliest first. */
static bool fail_by_elimination(const struct credentials *own, const struct credentials *target,
                                struct error *err)
{
    bool is_alike = !target->is_readable && g_str_equal(own->label, target->label);
    if (is_alike && !credentials_are_global(own))
        return fail(err, 0, REMEDY_NAMESPACE,
                    "it seems to be outside sampler's user namespace, or else is not dumpable");
    // Root owns the files of root's process, dumpable or not.
    if (is_alike && target->file_owner == 0 && !credentials_have(own, CAP_SYS_PTRACE))
        return fail_not_dumpable(err);
    enum confinement policy = own->confinement ? own->confinement : target->confinement;
    if (policy)
        return fail(err, 0, policy == CONFINED_BY_APPARMOR ? REMEDY_APPARMOR : REMEDY_SELINUX,
                    "%s seems to forbid it: sampler runs as '%s', and the process as '%s'",
                    policy == CONFINED_BY_APPARMOR ? "AppArmor" : "SELinux",
                    *own->label ? own->label : "unconfined",
                    *target->label ? target->label : "unconfined");
    return fail(err, 0, REMEDY_UNKNOWN,
                "the kernel refuses, for no cause that /proc shows: a sandbox such as Landlock, "
                "or a tracer outside this PID namespace");
}

/** Those obstacles come first whose remedy does not help while they stand. */
static bool find_obstacle(pid_t pid, struct error *err)
{
    if (!access_check_ptrace(err) || !check_no_tracer(pid, err))
        return false;
    struct credentials own, target;
    if (!credentials_read(getpid(), &own) || !credentials_read(pid, &target))
        return fail(err, 0, REMEDY_CAPABILITY, "it has ended, or /proc hides it (hidepid)");
    if ((!target.is_readable && !check_credentials(&own, &target, err)) ||
        !check_file_access(&own, &target, err))
        return false;
    // Yama does not guard reading, so it is not the first obstacle if that fails too.
    bool is_exempt = access_yama_scope() == YAMA_DESCENDANTS && is_our_descendant(pid);
    if (target.is_readable && !is_exempt && !access_check_yama(err))
        return false;
    return fail_by_elimination(&own, &target, err);
}

bool access_explain_denial(pid_t pid, int errnum, struct error *err)
{
    if (errnum != EPERM && errnum != EACCES && seccomp_allows(FILTERED_PTRACE))
        return fail(err, errnum, errnum == EMFILE ? "raise `ulimit -n`" : NULL,
                    "cannot attach to process %d", pid);
    struct error obstacle;
    find_obstacle(pid, &obstacle);
    return fail(err, 0, obstacle.remedy, "cannot attach to process %d: %s", pid, obstacle.cause);
}

bool access_explain_absence(pid_t pid, struct error *err)
{
    // Signal 0 is never sent.
    if (kill(pid, 0) != 0 && errno == EPERM)
        return fail(err, 0, REMEDY_CAPABILITY,
                    "cannot attach to process %d: it runs as another user, and /proc hides it "
                    "(hidepid)",
                    pid);
    return fail(
        err, ESRCH,
        "check the PID with `ps`; a container numbers its processes differently from its host",
        "cannot attach to process %d", pid);
}

bool access_check_can_trace(pid_t pid, struct error *err)
{
    if (!seccomp_allows(FILTERED_PTRACE))
        return access_explain_denial(pid, EPERM, err);
    // Another sampler traces it for moments only.
    enum {
        TRIES = 5,
        MICROSECONDS_APART = 3000
    };
    for (int try = 0; try < TRIES; try++) {
        if (!tracer_of(pid))
            return true;
        g_usleep(MICROSECONDS_APART);
    }
    return access_explain_denial(pid, EPERM, err);
}
