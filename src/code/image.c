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
    const uint8_t *bytes;
    size_t size;
    uint64_t serial;
    char *path, *build_id;
    int *root;
    // Copies, since the file can change under us.
    Elf64_Ehdr header;
    Elf64_Phdr *segment;
    uint8_t *front, back[BACK_SIZE];
    size_t front_size;
    struct cfi *cfi;
    struct symbol_table *symbols;
};

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static char *find_build_id(const uint8_t *notes, uint64_t size, uint64_t alignment)
{
    Elf64_Nhdr note;
    for (uint64_t offset = 0; offset + sizeof note <= size;) {
        memcpy(&note, notes + offset, sizeof note);
        const uint8_t *owner = notes + offset + sizeof note;
        uint64_t id = (offset + sizeof note + note.n_namesz + alignment - 1) & -alignment;
        offset = (id + note.n_descsz + alignment - 1) & -alignment;
        if (note.n_type != NT_GNU_BUILD_ID || id + note.n_descsz > size || note.n_descsz > 64 ||
            note.n_namesz != 4 || memcmp(owner, ELF_NOTE_GNU, 4) != 0)
            continue;
        GString *text = g_string_new(NULL);
        for (uint32_t index = 0; index < note.n_descsz; index++)
            g_string_append_printf(text, "%02x", notes[id + index]);
        return g_string_free(text, false);
    }
    return NULL;
}

/** Takes the build id and the front, which ends with the notes: code after it may be patched. */
static void read_identity(struct image *image)
{
    uint64_t end = image->header.e_phoff + image->header.e_phnum * sizeof(Elf64_Phdr);
    if (end > IMAGE_FRONT_LIMIT || end < sizeof image->header)
        end = sizeof image->header;
    for (unsigned index = 0; index < image->header.e_phnum; index++) {
        const Elf64_Phdr *notes = &image->segment[index];
        if (notes->p_type != PT_NOTE || !holds(image, notes->p_offset, notes->p_filesz))
            continue;
        if (!image->build_id)
            image->build_id = find_build_id(image->bytes + notes->p_offset, notes->p_filesz,
                                            notes->p_align == 8 ? 8 : 4);
        if (notes->p_offset + notes->p_filesz <= IMAGE_FRONT_LIMIT)
            end = MAX(end, notes->p_offset + notes->p_filesz);
    }
    image->front = g_memdup2(image->bytes, image->front_size = end);
    memcpy(image->back, image->bytes + image->size - BACK_SIZE, BACK_SIZE);
}

struct image *image_from_bytes(const uint8_t *bytes, size_t size, const char *path,
                               struct error *err)
{
    static _Atomic uint64_t last_serial;
    SCOPED(image_guard) struct image *image = g_atomic_rc_box_new0(struct image);
    *image = (struct image){bytes, size, ++last_serial, g_strdup(path)};
    Elf64_Ehdr *header = &image->header;
    memcpy(header, bytes, sizeof *header); // Zeros follow a shorter file.
    size_t segments_size = header->e_phnum * sizeof(Elf64_Phdr);
    if (size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || !holds(image, header->e_phoff, segments_size)) {
        fail(err, 0, NULL, "%s is not a 64-bit ELF file", path);
        return NULL;
    }
    image->segment = g_memdup2(bytes + header->e_phoff, segments_size);
    read_identity(image);
    return g_steal_pointer(&image);
}

struct image *image_open(int fd, const char *path, struct error *err)
{
    SCOPED(descriptor_close) int owned = fd;
    struct stat file;
    const uint8_t *bytes = fstat(owned, &file) ? NULL : file_view_map(owned, (size_t)file.st_size);
    if (bytes)
        return image_from_bytes(bytes, (size_t)file.st_size, path, err);
    fail(err, errno, NULL, "cannot read %s", path);
    return NULL;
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
    file_view_release(image->bytes, image->size);
    g_free(image->path);
    g_free(image->build_id);
    g_free(image->segment);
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
    return image->build_id ? image->build_id : "";
}

uint64_t image_serial(const struct image *image)
{
    return image->serial;
}

struct image_code_range image_code_range(const struct image *image)
{
    struct image_code_range range = {0};
    for (unsigned index = 0; index < image->header.e_phnum; index++) {
        const Elf64_Phdr *segment = &image->segment[index];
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

uint64_t image_entry(const struct image *image)
{
    return image->header.e_entry;
}

const Elf64_Phdr *image_segments(const struct image *image, size_t *count)
{
    *count = image->header.e_phnum;
    return image->segment;
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
    for (unsigned index = 0; index < image->header.e_phnum; index++) {
        if (image->segment[index].p_type == type)
            return &image->segment[index];
    }
    return NULL;
}

const uint8_t *image_at(const struct image *image, uint64_t address, size_t *size)
{
    for (unsigned index = 0; index < image->header.e_phnum; index++) {
        const Elf64_Phdr *segment = &image->segment[index];
        uint64_t within = address - segment->p_vaddr, offset = segment->p_offset + within;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz && offset < image->size) {
            *size = MIN(segment->p_filesz - within, image->size - offset);
            return image->bytes + offset;
        }
    }
    return NULL;
}

const uint8_t *image_front(const struct image *image, size_t *size)
{
    *size = image->front_size;
    return image->front;
}

const uint8_t *image_bytes(const struct image *image, size_t *size)
{
    *size = image->size;
    return image->bytes;
}

bool image_was_overwritten(const struct image *image)
{
    return memcmp(image->bytes, image->front, image->front_size) != 0 ||
           memcmp(image->bytes + image->size - BACK_SIZE, image->back, BACK_SIZE) != 0;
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
        g_once_init_leave(
            &image->symbols,
            symbol_table_read(image->bytes, image_was_overwritten(image) ? 0 : image->size));
    return image->symbols;
}
