#include "target/root_path.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <stdbool.h>

enum {
    MAX_LINKS = 40, // As in the kernel.
    MAX_DEPTH = 64,
};

/** The folders passed so far. `..` goes back through them, so it cannot climb out of the first. */
struct walk {
    int fd[MAX_DEPTH];
    int depth;
};

static void walk_to_root(struct walk *walk)
{
    for (; walk->depth > 0; walk->depth--)
        close(walk->fd[walk->depth]);
}

static bool walk_along(struct walk *walk, const char *path, int *links);

static bool step_into(struct walk *walk, const char *name, int *links)
{
    SCOPED(descriptor_close)
    int next = openat(walk->fd[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
        return false;
    char target[PATH_MAX];
    ssize_t length = readlinkat(next, "", target, sizeof target - 1);
    if (length >= 0 ? ++*links > MAX_LINKS : walk->depth == MAX_DEPTH - 1) {
        errno = ELOOP;
        return false;
    }
    if (length >= 0) {
        target[length] = '\0';
        return walk_along(walk, target, links);
    }
    walk->fd[++walk->depth] = g_steal_fd(&next);
    return true;
}

static bool walk_along(struct walk *walk, const char *path, int *links)
{
    if (path[0] == '/')
        walk_to_root(walk);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++) {
        if (strcmp(*name, "..") == 0) {
            if (walk->depth > 0)
                close(walk->fd[walk->depth--]);
        } else if (**name && strcmp(*name, ".") != 0 && !step_into(walk, *name, links)) {
            return false;
        }
    }
    return true;
}

int root_path_locate(int root, const char *path)
{
    SCOPED(walk_to_root) struct walk walk = {.fd = {root}};
    int links = 0;
    return walk_along(&walk, path, &links) ? fcntl(walk.fd[walk.depth], F_DUPFD_CLOEXEC, 0) : -1;
}

int root_path_open_regular(int located, struct stat *status)
{
    if (fstat(located, status) != 0)
        return -1;
    if (!S_ISREG(status->st_mode)) {
        errno = EINVAL;
        return -1;
    }
    // By name, it could have become something else since. A lease must not block us either.
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", located);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int root_path_open(int root, const char *path)
{
    SCOPED(descriptor_close) int located = root_path_locate(root, path);
    struct stat status;
    return located < 0 ? -1 : root_path_open_regular(located, &status);
}
