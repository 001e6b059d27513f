#include "formats/read.h"

#include "base/descriptor.h"
#include "formats/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    CHUNK = 1 << 16
};

const char *read_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static GBytes *too_large(const char *name, struct error *err)
{
    fail(err, 0, "folded stacks can be split at any line, and the parts given to `sampler report`",
         "%s is larger than " GZIP_LIMIT_TEXT ", the limit for one profile", name);
    return NULL;
}

static GBytes *read_to_end(int fd, const char *name, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size > GZIP_LIMIT)
        return too_large(name, err);
    g_autoptr(GByteArray) content = g_byte_array_new();
    while (content->len <= GZIP_LIMIT) {
        guint length = content->len;
        ssize_t got =
            read(fd, g_byte_array_set_size(content, length + CHUNK)->data + length, CHUNK);
        if (got < 0 && errno != EINTR) {
            fail(err, errno, NULL, "cannot read %s", name);
            return NULL;
        }
        g_byte_array_set_size(content, length + (guint)MAX(got, 0));
        if (got == 0)
            return g_byte_array_free_to_bytes(g_steal_pointer(&content));
    }
    return too_large(name, err);
}

/** Windows PowerShell's `>` writes UTF-16. Returns NULL if `content` is anything else. */
static GBytes *decode_utf16(GBytes *content)
{
    size_t size;
    const gunichar2 *units = g_bytes_get_data(content, &size);
    if (size < 2 || (units[0] != 0xfeff && units[0] != 0xfffe))
        return NULL;
    g_autofree gunichar2 *native = g_memdup2(units, size);
    for (size_t i = 0; units[0] == 0xfffe && i < size / 2; i++)
        native[i] = GUINT16_SWAP_LE_BE(units[i]);
    glong read, written;
    char *text = g_utf16_to_utf8(native, (glong)(size / 2), &read, &written, NULL);
    if (text && (size_t)read * 2 == size)
        return g_bytes_new_take(text, (size_t)written);
    g_free(text);
    return NULL;
}

static void replace(GBytes **content, GBytes *replacement)
{
    g_bytes_unref(*content);
    *content = replacement;
}

struct profile *read_profile(GBytes *content, const char *name, struct error *err)
{
    if (gzip_is_compressed(content))
        replace(&content, gzip_inflate(content, name, err));
    if (!content)
        return NULL;
    GBytes *decoded = decode_utf16(content);
    if (decoded)
        replace(&content, decoded);
    // Text has no zero byte. A pprof file always has one: the length of its first string.
    size_t size;
    const void *bytes = g_bytes_get_data(content, &size);
    return size > 0 && memchr(bytes, 0, size) ? pprof_read(content, name, err)
                                              : folded_read(content, name, err);
}

struct profile *read_profile_file(const char *path, struct error *err)
{
    SCOPED(descriptor_close)
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail(err, errno, NULL, "cannot open %s", read_name(path));
        return NULL;
    }
    GBytes *content = read_to_end(fd, read_name(path), err);
    return content ? read_profile(content, read_name(path), err) : NULL;
}
