#include "code/image.h"

#include "base/descriptor.h"
#include "code/cfi.h"
#include "code/file_view.h"
#include "code/symbol_table.h"

#include <errno.h>
#include <glib.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BACK_SIZE = 64
};

struct image {
    struct elf_view view; // Its headers are copies, which stay when the file changes.
    uint64_t serial;
    char *path;
    int *root;
    struct timespec modified_at;
    uint8_t *front, back[BACK_SIZE];
    size_t front_size;
    struct cfi *cfi;
    struct symbol_table *symbols;
};

static const uint8_t *back_of(const struct image *image)
{
    return image->view.file.bytes + image->view.file.size - BACK_SIZE;
}

/** The front ends with the notes: code after them may be patched. */
static size_t measure_front(const struct elf_view *view)
{
    uint64_t limit = MIN(view->file.size, IMAGE_FRONT_LIMIT);
    uint64_t end = view->header.e_phoff + view->segment_count * sizeof(Elf64_Phdr);
    if (end < sizeof view->header || end > limit)
        end = sizeof view->header;
    for (size_t index = 0; index < view->segment_count; index++) {
        uint64_t notes_end = view->segment[index].p_offset + view->segment[index].p_filesz;
        if (view->segment[index].p_type == PT_NOTE && notes_end <= limit)
            end = MAX(end, notes_end);
    }
    return end;
}

struct image *image_from_bytes(const uint8_t *bytes, size_t size, const char *path,
                               struct error *err)
{
    static _Atomic uint64_t last_serial;
    SCOPED(image_guard) struct image *image = g_atomic_rc_box_new0(struct image);
    *image =
        (struct image){elf_view_open((struct span){bytes, size}), ++last_serial, g_strdup(path)};
    if (!image->view.segment_count && !image->view.section_count) {
        fail(err, 0, NULL, "%s is not a 64-bit ELF file", path);
        return NULL;
    }
    image->front_size = measure_front(&image->view);
    image->front = g_memdup2(bytes, image->front_size);
    memcpy(image->back, back_of(image), BACK_SIZE);
    return g_steal_pointer(&image);
}

struct image *image_open(int fd, const char *path, struct error *err)
{
    SCOPED(descriptor_close) int owned = fd;
    struct stat file;
    const uint8_t *bytes = fstat(owned, &file) ? NULL : file_view_map(owned, (size_t)file.st_size);
    if (!bytes) {
        fail(err, errno, NULL, "cannot read %s", path);
        return NULL;
    }
    struct image *image = image_from_bytes(bytes, (size_t)file.st_size, path, err);
    if (image)
        image->modified_at = file.st_mtim;
    return image;
}

struct image *image_ref(struct image *image)
{
    return g_atomic_rc_box_acquire(image);
}

static void image_clear(void *data)
{
    struct image *image = data;
    cfi_close(image->cfi);
    symbol_table_destroy(image->symbols);
    image_root_unref(image->root);
    file_view_release(image->view.file.bytes, image->view.file.size);
    elf_view_close(&image->view);
    g_free(image->path);
    g_free(image->front);
}

void image_unref(struct image *image)
{
    if (image)
        g_atomic_rc_box_release_full(image, image_clear);
}

const char *image_path(const struct image *image)
{
    return image->path;
}

const char *image_build_id(const struct image *image)
{
    return image->view.build_id ? image->view.build_id : "";
}

uint64_t image_serial(const struct image *image)
{
    return image->serial;
}

struct image_code_range image_code_range(const struct image *image)
{
    struct image_code_range range = {0};
    for (size_t index = 0; index < image->view.segment_count; index++) {
        const Elf64_Phdr *segment = &image->view.segment[index];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (!range.end) {
            range.start = segment->p_vaddr;
            range.file_offset = segment->p_offset;
        }
        range.end = segment->p_vaddr + segment->p_memsz;
    }
    return range;
}

const Elf64_Phdr *image_segments(const struct image *image, size_t *count)
{
    *count = image->view.segment_count;
    return image->view.segment;
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
    for (size_t index = 0; index < image->view.segment_count; index++) {
        if (image->view.segment[index].p_type == type)
            return &image->view.segment[index];
    }
    return NULL;
}

const struct elf_view *image_view(const struct image *image)
{
    return &image->view;
}

const uint8_t *image_at(const struct image *image, uint64_t address, size_t *size)
{
    struct span loaded = elf_view_at(&image->view, address);
    *size = loaded.size;
    return loaded.bytes;
}

const uint8_t *image_front(const struct image *image, size_t *size)
{
    *size = image->front_size;
    return image->front;
}

const uint8_t *image_bytes(const struct image *image, size_t *size)
{
    *size = image->view.file.size;
    return image->view.file.bytes;
}

bool image_was_overwritten(const struct image *image)
{
    return memcmp(image->view.file.bytes, image->front, image->front_size) != 0 ||
           memcmp(back_of(image), image->back, BACK_SIZE) != 0;
}

struct timespec image_modified_at(const struct image *image)
{
    return image->modified_at;
}

int image_root(const struct image *image)
{
    return image->root ? *image->root : -1;
}

void image_set_root(struct image *image, int *root)
{
    image->root = root;
}

static void close_root(void *root)
{
    descriptor_close(root);
}

void image_root_unref(void *root)
{
    if (root)
        g_atomic_rc_box_release_full(root, close_root);
}

struct cfi *image_cfi(struct image *image)
{
    if (g_once_init_enter(&image->cfi))
        g_once_init_leave(&image->cfi, cfi_open(image));
    return image->cfi;
}

bool image_function_start(struct image *image, uint64_t address, uint64_t *start)
{
    struct cfi_entry entry;
    if (image_was_overwritten(image) || !cfi_entry(image_cfi(image), address, &entry))
        return false;
    *start = entry.function;
    return true;
}

const struct symbol_table *image_symbols(struct image *image)
{
    if (g_once_init_enter(&image->symbols))
        g_once_init_leave(&image->symbols,
                          symbol_table_read(image->view.file.bytes, image_was_overwritten(image)
                                                                        ? 0
                                                                        : image->view.file.size));
    return image->symbols;
}
