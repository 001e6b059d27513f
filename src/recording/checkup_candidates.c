#include "base/clock.h"
#include "recording/checkup.h"
#include "symbols/language.h"
#include "target/access.h"
#include "target/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WATCHING_TIME (200 * MILLISECOND)

/** By file names alone: reading every process's symbols would take long. */
static const char *runtime_of(struct process *process)
{
    SCOPED(maps_guard) struct maps *maps = maps_read(process);
    const struct language *first = NULL;
    for (size_t index = 0; maps && index < maps->count; index++) {
        const struct mapping *mapping = &maps->mapping[index];
        const struct language *language =
            mapping->executable ? language_of_file(mapping->path) : NULL;
        if (language && (!first || language < first))
            first = language;
    }
    return first ? first->name : "";
}

static bool read_stat(pid_t pid, struct task_stat *stat)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    return procfs_read_stat(AT_FDCWD, path, stat);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->cpus != b->cpus)
        return a->cpus < b->cpus ? 1 : -1;
    if (a->stat.cpu_time != b->stat.cpu_time)
        return a->stat.cpu_time < b->stat.cpu_time ? 1 : -1;
    return a->pid - b->pid;
}

static void measure(GArray *candidates)
{
    struct candidate *first = (void *)candidates->data, *end = first + candidates->len;
    int64_t began_at = clock_now();
    for (struct candidate *each = first; each < end; each++)
        (void)!read_stat(each->pid, &each->stat);
    g_usleep(WATCHING_TIME / MICROSECOND);
    double elapsed = (double)(clock_now() - began_at);
    for (struct candidate *each = first; each < end; each++) {
        int64_t before = each->stat.cpu_time;
        if (read_stat(each->pid, &each->stat))
            each->cpus = (double)MAX(each->stat.cpu_time - before, 0) / elapsed;
    }
}

GArray *checkup_candidates(unsigned *refused)
{
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    g_autoptr(GArray) pids = procfs_list_ids(AT_FDCWD, "/proc");
    *refused = 0;
    for (unsigned index = 0; index < pids->len; index++) {
        struct candidate candidate = {g_array_index(pids, pid_t, index)};
        if (candidate.pid == getpid() || !read_stat(candidate.pid, &candidate.stat) ||
            candidate.stat.is_kernel_thread)
            continue;
        struct error err;
        SCOPED(process_guard) struct process *process = process_open(candidate.pid, &err);
        if (process && access_check_can_trace(candidate.pid, &err)) {
            candidate.runtime = runtime_of(process);
            g_array_append_val(candidates, candidate);
        } else {
            *refused += err.errnum != ESRCH;
        }
    }
    if (candidates->len)
        measure(candidates);
    g_array_sort(candidates, compare_candidates);
    return candidates;
}
