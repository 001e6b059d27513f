/* The fields of FILE that we read are part of glibc's ABI: old `putc` macros reach into them. */
#include "code/unflushed.h"

#include "base/descriptor.h"
#include "code/elf_dynamic.h"
#include "code/image.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MAX_STREAMS = 256,
    MAX_BUFFER = 4 << 20,
};

struct unflushed {
    struct process *process;
    int fd;             // Ours, borrowed.
    uint64_t address;   // Of the FILE.
    int number;         // Its descriptor in the process.
    uint64_t given_end; // Where in the file the bytes that we last gave will end.
};

/** Reads `_IO_list_all`, the newest open stream, from the libc that begins at `mapping`. */
static uint64_t first_stream(struct process *process, const struct mapping *mapping)
{
    SCOPED(image_guard) struct image *libc =
        image_from_memory(process, mapping->start, mapping->path);
    struct span bytes = {0};
    if (libc)
        bytes.bytes = image_bytes(libc, &bytes.size);
    SCOPED(elf_view_close) struct elf_view view = elf_view_open(bytes);
    struct elf_dynamic dynamic = elf_dynamic_read(&view);
    uint64_t first = 0;
    Elf64_Sym symbol;
    for (size_t at = 0; span_read(dynamic.symbols, at, &symbol, sizeof symbol); at += sizeof symbol)
        if (strcmp(span_string(dynamic.strings, symbol.st_name), "_IO_list_all") == 0)
            process_read(process, mapping->start + symbol.st_value, &first, sizeof first);
    return first;
}

static bool is_same_file(struct process *process, int number, int fd)
{
    g_autofree char *name = g_strdup_printf("fd/%d", number);
    SCOPED(descriptor_close) int theirs = process_open_file(process, name, O_PATH);
    struct stat a, b;
    return fstat(theirs, &a) == 0 && fstat(fd, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

struct unflushed *unflushed_find(struct process *process, const struct maps *maps, int fd)
{
    uint64_t address = 0;
    for (size_t index = 0; index < maps->count && !address; index++) {
        const struct mapping *mapping = &maps->mapping[index];
        if (mapping->file_offset == 0 &&
            (g_str_has_suffix(mapping->path, "/libc.so.6") || strstr(mapping->path, "/libc-2.")))
            address = first_stream(process, mapping);
    }
    struct _IO_FILE file;
    for (unsigned count = 0;
         count < MAX_STREAMS && process_read(process, address, &file, sizeof file) == sizeof file;
         count++) {
        struct unflushed stream = {process, fd, address, file._fileno};
        if (is_same_file(process, file._fileno, fd) && process_ref(process))
            return g_memdup2(&stream, sizeof stream);
        address = (uint64_t)file._chain;
    }
    return NULL;
}

void unflushed_destroy(struct unflushed *stream)
{
    if (stream)
        process_unref(stream->process);
    g_free(stream);
}

/** Gives the length of what waits in the buffer, and where it is. */
static uint64_t read_length(const struct unflushed *stream, uint64_t *start)
{
    struct _IO_FILE file;
    if (process_read(stream->process, stream->address, &file, sizeof file) != sizeof file ||
        file._fileno != stream->number)
        return 0;
    *start = (uint64_t)file._IO_write_base;
    return (uint64_t)file._IO_write_ptr - *start;
}

/** The writer runs on: it may be writing these bytes, or not yet have noted that it did. */
static bool is_next_in_file(const struct unflushed *stream, struct span bytes, uint64_t file_size)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", stream->number);
    g_autofree char *info = process_read_file(stream->process, name, NULL);
    uint64_t start;
    if (procfs_number(info, "pos", 10, -1) != (int64_t)file_size ||
        read_length(stream, &start) < bytes.size)
        return false;
    g_autofree void *tail = g_malloc(bytes.size);
    return pread(stream->fd, tail, bytes.size, (off_t)(file_size - bytes.size)) !=
               (ssize_t)bytes.size ||
           memcmp(tail, bytes.bytes, bytes.size) != 0;
}

GBytes *unflushed_read(struct unflushed *stream, uint64_t file_size)
{
    uint64_t start, length = read_length(stream, &start);
    if (length == 0 || length > MAX_BUFFER || file_size + length == stream->given_end)
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(length);
    if (process_read(stream->process, start, bytes, length) != length ||
        !is_next_in_file(stream, (struct span){bytes, length}, file_size))
        return NULL;
    stream->given_end = file_size + length;
    return g_bytes_new_take(g_steal_pointer(&bytes), length);
}
