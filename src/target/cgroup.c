#include "target/cgroup.h"

#include "base/clock.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <stdlib.h>

/* Folders, innermost first. In v1, each controller has its own. */
struct cgroup {
    char **memory, **cpu;
};

static bool lists(const char *comma_list, const char *word)
{
    g_auto(GStrv) words = g_strsplit(comma_list, ",", -1);
    return g_strv_contains((const char *const *)words, word);
}

/** A controller that no v1 hierarchy has belongs to v2, whose line names none. */
static char *group_path(const char *groups, const char *controller, bool *is_v1)
{
    g_auto(GStrv) lines = g_strsplit(groups, "\n", -1);
    char *path = NULL;
    *is_v1 = false;
    for (char **line = lines; *line && !*is_v1; line++) {
        g_auto(GStrv) field = g_strsplit(*line, ":", 3);
        if (g_strv_length(field) < 3 || (*field[1] && !lists(field[1], controller)))
            continue;
        *is_v1 = *field[1];
        g_free(path);
        path = g_strdup(field[2]);
    }
    return path;
}

/** What follows `root` in `path`, or NULL if the mount does not show that group. */
static const char *below(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    bool is_inside = strncmp(path, root, length) == 0 && (!path[length] || path[length] == '/');
    return is_inside && !g_str_has_prefix(path + length, "/..") ? path + length : NULL;
}

/** A line is `ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS`. */
static bool add_folders(GStrvBuilder *folders, const char *mount, const char *path,
                        const char *v1_controller)
{
    const char *type = strstr(mount, v1_controller ? " - cgroup " : " - cgroup2 ");
    if (!type || (v1_controller && !lists(strrchr(type, ' ') + 1, v1_controller)))
        return false;
    g_auto(GStrv) field = g_strsplit(mount, " ", 6);
    if (g_strv_length(field) < 6 || g_str_has_suffix(field[3], "\\") ||
        g_str_has_suffix(field[4], "\\"))
        return false;
    g_autofree char *root = g_strcompress(field[3]), *top = g_strcompress(field[4]);
    g_autofree char *rest = g_strdup(below(path, root));
    if (!rest)
        return false;
    for (char *slash; (slash = strrchr(rest, '/')) && slash[1]; *slash = '\0') {
        g_autofree char *folder = g_strconcat(top, rest, NULL);
        g_strv_builder_add(folders, folder);
    }
    g_strv_builder_add(folders, top);
    return true;
}

static char **find_folders(const char *groups, const char *mounts, const char *controller)
{
    bool is_v1;
    g_autofree char *path = group_path(groups, controller, &is_v1);
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    // Last first: a later mount hides an earlier one.
    for (unsigned index = g_strv_length(lines); path && index-- > 0;)
        if (add_folders(folders, lines[index], path, is_v1 ? controller : NULL))
            break;
    return g_strv_builder_end(folders);
}

struct cgroup *cgroup_parse(const char *groups, const char *mounts)
{
    struct cgroup *group = g_new(struct cgroup, 1);
    *group = (struct cgroup){find_folders(groups, mounts, "memory"),
                             find_folders(groups, mounts, "cpu")};
    return group;
}

struct cgroup *cgroup_open(int proc_directory)
{
    g_autofree char *groups = proc_directory == CGROUP_OWN
                                  ? procfs_read(AT_FDCWD, "/proc/self/cgroup", NULL)
                                  : procfs_read(proc_directory, "cgroup", NULL);
    g_autofree char *mounts = procfs_read(AT_FDCWD, "/proc/self/mountinfo", NULL);
    return cgroup_parse(groups ? groups : "", mounts ? mounts : "");
}

void cgroup_close(struct cgroup *group)
{
    if (!group)
        return;
    g_strfreev(group->memory);
    g_strfreev(group->cpu);
    g_free(group);
}

static char *read_in(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return procfs_read(AT_FDCWD, path, NULL);
}

/** No limit reads as `max` in v2, and as -1 or a huge number in v1. Each gives 0 here. */
static int64_t amount(const char *text)
{
    int64_t number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 && number < INT64_C(1) << 62 ? number : 0;
}

static int64_t read_amount(const char *folder, const char *name)
{
    g_autofree char *text = read_in(folder, name);
    return amount(text);
}

/** The value on the line `KEY VALUE`, or 0. */
static int64_t counter(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; at && (at = strstr(at, key)); at += length)
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return amount(at + length);
    return 0;
}

static int64_t room_in(const char *folder)
{
    int64_t v2_limit = read_amount(folder, "memory.max");
    int64_t limit = v2_limit ? v2_limit : read_amount(folder, "memory.limit_in_bytes");
    if (!limit)
        return INT64_MAX;
    int64_t used = read_amount(folder, v2_limit ? "memory.current" : "memory.usage_in_bytes");
    g_autofree char *stat = read_in(folder, "memory.stat");
    // The kernel drops cached files before it kills, but the target needs some of those in use.
    int64_t cached = counter(stat, v2_limit ? "inactive_file" : "total_inactive_file") +
                     counter(stat, v2_limit ? "active_file" : "total_active_file") / 2;
    return MAX(limit - MAX(used - cached, 0), 0);
}

int64_t cgroup_memory_room(const struct cgroup *group)
{
    int64_t least = INT64_MAX;
    for (char **folder = group->memory; *folder; folder++) {
        int64_t room = room_in(*folder);
        least = MIN(least, room);
    }
    return least;
}

bool cgroup_can_spare(uint64_t bytes)
{
    struct cgroup *own = cgroup_open(CGROUP_OWN);
    int64_t room = cgroup_memory_room(own);
    cgroup_close(own);
    return bytes + CGROUP_RESERVE <= (uint64_t)room;
}

static double quota_in(const char *folder)
{
    g_autofree char *v2 = read_in(folder, "cpu.max");
    int64_t quota = v2 ? amount(v2) : read_amount(folder, "cpu.cfs_quota_us");
    int64_t period = v2 ? amount(strchr(v2, ' ')) : read_amount(folder, "cpu.cfs_period_us");
    return period ? (double)quota / (double)period : 0;
}

bool cgroup_read_throttling(const struct cgroup *group, struct cgroup_throttling *throttling)
{

    *throttling = (struct cgroup_throttling){0};
    for (char **folder = group->cpu; *folder; folder++) {
        double cpus = quota_in(*folder);
        if (cpus <= 0 || (throttling->cpus > 0 && cpus >= throttling->cpus))
            continue;
        g_autofree char *stat = read_in(*folder, "cpu.stat");
        int64_t microseconds = counter(stat, "throttled_usec");
        *throttling = (struct cgroup_throttling){
            cpus, counter(stat, "nr_periods"), counter(stat, "nr_throttled"),
            microseconds ? MIN(microseconds, INT64_MAX / MICROSECOND) * MICROSECOND
                         : counter(stat, "throttled_time")};
    }
    return throttling->cpus > 0;
}
