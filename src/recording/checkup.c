#include "recording/checkup.h"

#include "base/quantity.h"
#include "base/scheduling.h"
#include "base/seccomp.h"
#include "target/access.h"
#include "target/cgroup.h"
#include "target/credentials.h"
#include "target/remedies.h"
#include "target/thread.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <unistd.h>

static void diagnosis_clear(void *data)
{
    struct diagnosis *diagnosis = data;
    g_free(diagnosis->text);
    g_free(diagnosis->remedy);
}

GArray *checkup_create(void)
{
    GArray *checkup = g_array_new(false, false, sizeof(struct diagnosis));
    g_array_set_clear_func(checkup, diagnosis_clear);
    return checkup;
}

void checkup_add(GArray *checkup, enum diagnosis_level level, const char *topic, const char *remedy,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct diagnosis diagnosis = {level, topic, g_strdup_vprintf(format, arguments),
                                  g_strdup(remedy ? remedy : "")};
    va_end(arguments);
    g_array_append_val(checkup, diagnosis);
}

void checkup_add_error(GArray *checkup, enum diagnosis_level level, const char *topic,
                       const struct error *err)
{
    checkup_add(checkup, level, topic, err->remedy, "%s%s%s", err->cause, err->errnum ? ": " : "",
                err->errnum ? g_strerror(err->errnum) : "");
}

static void check_kernel(GArray *checkup, struct thread_features features)
{
    const struct {
        bool is_present;
        const char *loss, *remedy;
    } needs[] = {
        {features.schedstat,
         "no /proc/PID/schedstat: CPU time is known to 10 ms only, and idle threads cost more",
         "use a kernel with CONFIG_SCHED_INFO, outside any sandbox that emulates /proc"},
        {features.sched,
         "no /proc/PID/sched: on sampler's own CPU, system calls get too large a share",
         "use a kernel with CONFIG_SCHED_DEBUG, or give sampler a CPU of its own"},
        {features.syscall, "no /proc/PID/syscall: sleeping threads' stacks show as [truncated]",
         "run outside the sandbox that emulates /proc"},
        {features.children, "no /proc/PID/task/TID/children: -s and `run` miss descendants",
         "use a kernel with CONFIG_PROC_CHILDREN, or attach to each process"},
        {seccomp_allows(FILTERED_PROCESS_VM),
         "process_vm_readv is denied: stacks are read through /proc, so pauses are longer",
         "allow process_vm_readv and process_vm_writev in sampler's seccomp filter"},
        {scheduling_ask_for_promptness(),
         "no short scheduler slice: brief bursts on sampler's own CPU may show as [unsampled]",
         "use Linux 6.12 or later and allow sched_setattr, or give sampler a CPU of its own"},
    };
    unsigned before = checkup->len;
    for (size_t index = 0; index < G_N_ELEMENTS(needs); index++) {
        if (!needs[index].is_present)
            checkup_add(checkup, DIAGNOSIS_LIMITED, "kernel", needs[index].remedy, "%s",
                        needs[index].loss);
    }
    if (checkup->len == before)
        checkup_add(checkup, DIAGNOSIS_OK, "kernel", NULL, "it offers all that sampler uses");
}

static void check_limits(GArray *checkup, int proc_directory)
{
    enum {
        ROOM_FOR_DEBUG_INFO = 64 << 20
    };
    SCOPED(cgroup_guard) struct cgroup *own = cgroup_open(CGROUP_OWN);
    if (!cgroup_can_spare(ROOM_FOR_DEBUG_INFO))
        checkup_add(checkup, DIAGNOSIS_LIMITED, "memory",
                    "save the profile as pprof, and name it elsewhere with `sampler report "
                    "--sysroot`",
                    "%s is left under the cgroup's limit: large programs get no inlines or lines",
                    quantity_bytes(cgroup_memory_room(own)).text);
    SCOPED(cgroup_guard) struct cgroup *group = cgroup_open(proc_directory);
    struct cgroup_throttling quota;
    if (cgroup_read_throttling(group, &quota))
        checkup_add(checkup, DIAGNOSIS_OK, "quota", NULL,
                    "%.3g CPUs, throttled in %.0f%% of its periods so far; a profile's summary "
                    "reports it",
                    quota.cpus,
                    100 * (double)quota.throttled_periods / (double)MAX(quota.periods, 1));
}

static void check_rights(GArray *checkup)
{
    struct error err;
    struct credentials own;
    if (!credentials_read(getpid(), &own))
        return;
    if (!access_check_yama(&err))
        checkup_add_error(checkup, DIAGNOSIS_LIMITED, "attach", &err);
    else if (credentials_have(&own, CAP_SYS_PTRACE))
        checkup_add(checkup, DIAGNOSIS_OK, "attach", NULL, "to any process%s, by CAP_SYS_PTRACE",
                    credentials_are_global(&own) ? "" : " of this user namespace");
    else
        checkup_add(checkup, DIAGNOSIS_LIMITED, "attach", REMEDY_CAPABILITY,
                    "to the processes of user %u only: others need CAP_SYS_PTRACE",
                    own.user[ID_REAL]);
    if (own.confinement)
        checkup_add(checkup, DIAGNOSIS_OK, "policy", NULL,
                    "%s runs sampler as '%s', and may keep it from processes with other labels",
                    own.confinement == CONFINED_BY_APPARMOR ? "AppArmor" : "SELinux", own.label);
}

static bool has_own(const char *name)
{
    g_autofree char *path = g_strconcat("/proc/thread-self/", name, NULL);
    g_autofree char *text = procfs_read(AT_FDCWD, path, NULL);
    return text && !g_str_equal(text, "0 0 0\n");
}

bool checkup_machine(GArray *checkup)
{
    struct error err;
    if (!access_check_proc(&err) || !access_check_ptrace(&err)) {
        checkup_add_error(checkup, DIAGNOSIS_BLOCKED, "attach", &err);
        return false;
    }
    check_rights(checkup);
    check_kernel(checkup, (struct thread_features){has_own("schedstat"), has_own("syscall"),
                                                   has_own("children"), has_own("sched")});
    check_limits(checkup, CGROUP_OWN);
    return true;
}

bool checkup_process(GArray *checkup, pid_t pid)
{
    struct error err;
    SCOPED(process_guard) struct process *process = process_open(pid, &err);
    bool can_attach = process && access_check_can_trace(pid, &err);
    struct task_stat stat;
    if (!can_attach)
        checkup_add_error(checkup, DIAGNOSIS_BLOCKED, "attach", &err);
    else if (process_read_stat(process, &stat))
        checkup_add(checkup, DIAGNOSIS_OK, "attach", NULL,
                    "process %d (%s), with %d thread%s, can be profiled", pid, stat.name.text,
                    stat.threads, stat.threads == 1 ? "" : "s");
    if (process) {
        check_kernel(checkup, thread_detect_features(process));
        check_limits(checkup, process_directory(process));
        checkup_code(checkup, process);
    }
    return can_attach;
}
