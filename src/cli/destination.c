#include "cli/destination.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    MAX_LINKS = 40,
    BUFFER_SIZE = 1 << 16,
};

enum route {
    ROUTE_STDOUT,
    ROUTE_STREAM,  // A FIFO, a device, or what a descriptor has open.
    ROUTE_REPLACE, // A regular file, or none yet.
};

struct destination {
    const char *name; // For messages.
    enum route route;
    char *path; // With links followed, for ROUTE_REPLACE.
    bool exists;
    struct stat status;
    char *draft; // A file that we made, and remove unless it was renamed.
    int fd;
    int errnum; // Of the first write that failed.
};

static void destination_clear(struct destination *place)
{
    if (place->draft)
        unlink(place->draft);
    descriptor_close(&place->fd);
    g_free(place->draft);
    g_free(place->path);
}

static bool cannot_write(const struct destination *place, int errnum, struct error *err)
{
    const char *remedy = errnum == EPIPE ? NULL
                         : errnum == ENOSPC || errnum == EDQUOT
                             ? "free some space, or give another place to -o"
                         : errnum == ENOENT ? "create the folder first, or give another place to -o"
                                            : "give another place to -o";
    return fail(err, errnum, remedy, "cannot write to %s", place->name);
}

/** Returns false at a link in /proc, such as /dev/fd/3, which stands for an open file. */
static bool follow_links(char **path)
{
    char *target;
    for (int i = 0; i < MAX_LINKS && (target = g_file_read_link(*path, NULL)); i++) {
        g_autofree char *link = target, *folder = g_path_get_dirname(*path);
        struct statfs system;
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return false;
        g_free(*path);
        *path = g_path_is_absolute(link) ? g_strdup(link) : g_build_filename(folder, link, NULL);
    }
    return true;
}

static bool is_stdout(const struct stat *status)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == status->st_dev &&
           out.st_ino == status->st_ino;
}

static bool locate(const char *path, struct destination *place, struct error *err)
{
    *place = (struct destination){.name = path ? path : "standard output", .fd = -1};
    if (!path) {
        int flags = fcntl(STDOUT_FILENO, F_GETFL);
        return (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) || cannot_write(place, EBADF, err);
    }
    place->exists = stat(path, &place->status) == 0;
    if (!place->exists && (errno != ENOENT || !*path))
        return cannot_write(place, errno, err);
    if (place->exists ? S_ISDIR(place->status.st_mode) : g_str_has_suffix(path, "/"))
        return cannot_write(place, EISDIR, err);
    place->path = g_strdup(path);
    if (follow_links(&place->path) && (!place->exists || S_ISREG(place->status.st_mode)))
        place->route = ROUTE_REPLACE;
    else if (!is_stdout(&place->status))
        place->route = ROUTE_STREAM;
    if (place->route == ROUTE_STDOUT || !place->exists)
        return true;
    if (S_ISSOCK(place->status.st_mode))
        return cannot_write(place, ENXIO, err);
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 || cannot_write(place, errno, err);
}

static bool open_draft(struct destination *place)
{
    g_autofree char *folder = g_path_get_dirname(place->path);
    g_autofree char *draft = g_build_filename(folder, ".sampler-XXXXXX", NULL);
    int mode = place->exists ? (int)(place->status.st_mode & ACCESSPERMS) : DEFFILEMODE;
    place->fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, mode);
    if (place->fd < 0)
        return false;
    place->draft = g_steal_pointer(&draft);
    // Only root can give a file away, and the draft serves as it is when we cannot.
    if (place->exists && fchmod(place->fd, (mode_t)mode) == 0)
        (void)!fchown(place->fd, place->status.st_uid, place->status.st_gid);
    return true;
}

/** A file can be ours to write but not to replace: in another's folder, or mounted on its own. */
static bool can_only_overwrite(const struct destination *place, int errnum)
{
    return place->exists &&
           (errnum == EACCES || errnum == EPERM || errnum == EROFS || errnum == EBUSY);
}

static bool is_terminal(const struct destination *place)
{
    if (place->route == ROUTE_STDOUT)
        return isatty(STDOUT_FILENO);
    if (!place->exists || !S_ISCHR(place->status.st_mode))
        return false;
    SCOPED(descriptor_close)
    int fd = open(place->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return isatty(fd);
}

bool destination_check(const char *path, bool is_binary, struct error *err)
{
    SCOPED(destination_clear) struct destination place;
    if (!locate(path, &place, err))
        return false;
    if (is_binary && is_terminal(&place))
        return fail(err, 0, "give a file to -o, such as profile.pb.gz, or redirect the output",
                    "will not write a binary profile to a terminal");
    if (place.route != ROUTE_REPLACE)
        return true;
    if (!open_draft(&place))
        return can_only_overwrite(&place, errno) || cannot_write(&place, errno, err);
    // A full disk still takes an empty file.
    bool is_full =
        fallocate(place.fd, FALLOC_FL_KEEP_SIZE, 0, 1) != 0 && (errno == ENOSPC || errno == EDQUOT);
    return !is_full || cannot_write(&place, errno, err);
}

bool destination_is_replaced(const char *path)
{
    SCOPED(destination_clear) struct destination place;
    return locate(path, &place, NULL) && place.route == ROUTE_REPLACE;
}

static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    struct destination *place = cookie;
    for (size_t done = 0; done < size && !place->errnum;) {
        ssize_t written = write(place->fd, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) // Whoever shares our stdout may have made it non-blocking.
            poll(&(struct pollfd){place->fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            place->errnum = errno;
    }
    return place->errnum ? 0 : (ssize_t)size;
}

/** Fills and closes `place->fd`. Returns 0 or an errno. */
static int send_content(struct destination *place, void (*fill)(const void *, FILE *),
                        const void *content)
{
    // A stream of our own, because stdio forgets why a write failed.
    FILE *stream =
        place->fd < 0 ? NULL : fopencookie(place, "w", (cookie_io_functions_t){.write = write_all});
    if (!stream)
        return errno;
    g_autofree char *buffer = g_malloc(BUFFER_SIZE);
    setvbuf(stream, buffer, _IOFBF, BUFFER_SIZE);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    // Past `ulimit -f` we want EFBIG, not a death that leaves the draft behind.
    struct sigaction previous;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &previous);
    fill(content, stream);
    fclose(stream);
    sigaction(SIGXFSZ, &previous, NULL);
    // Network file systems report a full disk only now.
    if (close(place->fd) != 0 && !place->errnum)
        place->errnum = errno;
    place->fd = -1;
    return place->errnum;
}

/** Ctrl-C would leave the draft behind. */
static sigset_t defer_interruptions(void)
{
    sigset_t deferred, previous;
    sigemptyset(&deferred);
    sigaddset(&deferred, SIGINT);
    sigaddset(&deferred, SIGTERM);
    sigaddset(&deferred, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &deferred, &previous);
    return previous;
}

static void restore_signals(const sigset_t *mask)
{
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static int replace_file(struct destination *place, void (*fill)(const void *, FILE *),
                        const void *content)
{
    SCOPED(restore_signals) sigset_t mask G_GNUC_UNUSED = defer_interruptions();
    int errnum = open_draft(place) ? send_content(place, fill, content) : errno;
    if (!errnum && rename(place->draft, place->path) != 0)
        errnum = errno;
    if (!errnum)
        g_clear_pointer(&place->draft, g_free);
    if (!can_only_overwrite(place, errnum))
        return errnum;
    place->fd = open(place->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return send_content(place, fill, content);
}

bool destination_write(const char *path, void (*fill)(const void *content, FILE *stream),
                       const void *content, struct error *err)
{
    SCOPED(destination_clear) struct destination place;
    if (!locate(path, &place, err))
        return false;
    if (place.route == ROUTE_STDOUT)
        place.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (place.route == ROUTE_STREAM)
        place.fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    int errnum = place.route == ROUTE_REPLACE ? replace_file(&place, fill, content)
                                              : send_content(&place, fill, content);
    return errnum == 0 || cannot_write(&place, errnum, err);
}
