#include "code/image_store.h"

#include "base/descriptor.h"
#include "base/warning.h"
#include "code/file_view.h"
#include "target/root_path.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>

// Images that no process maps are kept for the next one: a build runs its compiler many times.
enum {
    KEPT_IMAGES = 128
};

struct kept {
    dev_t device;
    ino_t inode;
    struct image *image;
};

struct image_store {
    struct kept kept[KEPT_IMAGES]; // The most recently used first.
    size_t count;
    int *root; // Shared by images while their processes have the same one, to spare descriptors.
};

/** The start of a mapped file as the process has it. It is empty once the process has ended. */
struct front {
    uint8_t bytes[IMAGE_FRONT_LIMIT];
    size_t size;
};

struct image_store *image_store_create(void)
{
    return g_new0(struct image_store, 1);
}

void image_store_destroy(struct image_store *store)
{
    if (!store)
        return;
    for (size_t index = 0; index < store->count; index++)
        image_unref(store->kept[index].image);
    image_root_unref(store->root);
    g_free(store);
}

static bool front_matches(const struct image *image, const struct front *front)
{
    size_t size;
    const uint8_t *bytes = image_front(image, &size);
    // A rebuilt image does not point to its sections.
    size_t same = offsetof(Elf64_Ehdr, e_shoff), rest = sizeof(Elf64_Ehdr);
    static const Elf64_Off none;
    if (memcmp(bytes + same, &none, sizeof none) != 0)
        same = rest;
    return size <= front->size && memcmp(bytes, front->bytes, same) == 0 &&
           memcmp(bytes + rest, front->bytes + rest, size - MIN(size, rest)) == 0;
}

bool image_is_loaded_at(const struct image *image, struct process *process, uint64_t address)
{
    struct front front;
    image_front(image, &front.size);
    front.size = process_read(process, address, front.bytes, front.size);
    return front_matches(image, &front);
}

static bool is_same_folder(int one, int other)
{
    struct statx a, b;
    return statx(one, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &a) == 0 &&
           statx(other, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &b) == 0 &&
           a.stx_ino == b.stx_ino && a.stx_mnt_id == b.stx_mnt_id &&
           a.stx_dev_major == b.stx_dev_major && a.stx_dev_minor == b.stx_dev_minor;
}

/** Makes `store->root` that of `process`. It stays as it was if the process has ended. */
static void follow_root(struct image_store *store, struct process *process)
{
    SCOPED(descriptor_close) int root = process_open_file(process, "root", O_PATH | O_DIRECTORY);
    if (root < 0 || (store->root && is_same_folder(root, *store->root)))
        return;
    image_root_unref(store->root);
    store->root = g_atomic_rc_box_dup(sizeof root, &root);
    root = -1;
}

/** Takes over `located`, an O_PATH descriptor, and opens it if it is the file that is mapped. */
static struct image *open_confirmed(int located, const struct mapping *first,
                                    const struct front *front)
{
    SCOPED(descriptor_close) int owned = located;
    struct stat file;
    int fd = owned < 0 ? -1 : root_path_open_regular(owned, &file);
    SCOPED(image_guard) struct image *image = fd < 0 ? NULL : image_open(fd, first->path, NULL);
    if (!image)
        return NULL;
    // Device numbers are no evidence: overlayfs and btrfs show other ones in `maps`.
    bool same_inode = file.st_ino == first->inode;
    bool confirmed = front->size == 0
                         ? same_inode
                         : front_matches(image, front) && (same_inode || *image_build_id(image));
    return confirmed ? g_steal_pointer(&image) : NULL;
}

static struct image *open_file(struct image_store *store, struct process *process,
                               const struct mapping *first, const struct front *front)
{
    struct image *image = NULL;
    if (store->root)
        image = open_confirmed(root_path_locate(*store->root, first->path), first, front);
    // `maps` writes a newline so, and leaves a backslash as it is: either may be meant.
    g_autoptr(GString) unescaped = g_string_new(first->path);
    if (!image && store->root && g_string_replace(unescaped, "\\012", "\n", 0))
        image = open_confirmed(root_path_locate(*store->root, unescaped->str), first, front);
    if (!image)
        image = open_confirmed(process_open_file(process, "exe", O_PATH), first, front);
    if (!image) {
        g_autofree char *link = g_strdup_printf("map_files/%lx-%lx", first->start, first->end);
        image = open_confirmed(process_open_file(process, link, O_PATH), first, front);
    }
    // After a mere chroot, the kernel gives paths from our root.
    return image ? image : open_confirmed(open(first->path, O_PATH | O_CLOEXEC), first, front);
}

static struct image *copy_vdso(struct process *process, const struct mapping *vdso)
{
    size_t size = vdso->end - vdso->start;
    uint8_t *bytes = file_view_allocate(size);
    if (!bytes)
        return NULL;
    process_read(process, vdso->start, bytes, size);
    return image_from_bytes(bytes, size, vdso->path, NULL);
}

static bool is_still_mapped(struct process *process, const struct mapping *first)
{
    SCOPED(maps_guard) struct maps *maps = maps_read(process);
    const struct mapping *now = maps ? maps_find(maps, first->start) : NULL;
    return now && now->inode == first->inode && now->device == first->device;
}

static struct image *load(struct image_store *store, struct process *process,
                          const struct mapping *first, const struct front *front)
{
    if (first->path[0] != '/')
        return copy_vdso(process, first);
    follow_root(store, process);
    struct image *image = open_file(store, process, first, front);
    // Since the mappings were read, another file may have taken the place of this one.
    if (!image && is_still_mapped(process, first) &&
        (image = image_from_memory(process, first->start, first->path)))
        warning_add("%s %s, so only its exported functions have names\n"
                    "--debug-dir or --sysroot can point to a copy with the same build id",
                    first->path,
                    first->deleted ? "was deleted or replaced after it was loaded"
                                   : "cannot be read");
    if (image && store->root)
        image_set_root(image, g_atomic_rc_box_acquire(store->root));
    return image;
}

/** Removes the entry at `index`, and returns its reference. */
static struct image *take(struct image_store *store, size_t index)
{
    struct image *image = store->kept[index].image;
    store->count--;
    memmove(&store->kept[index], &store->kept[index + 1],
            (store->count - index) * sizeof *store->kept);
    return image;
}

/** Without a build id, a file that was copied over in place may differ in nothing else. */
static bool was_modified(const struct image *image, ino_t inode)
{
    struct stat file;
    struct timespec modified = image_modified_at(image);
    return !*image_build_id(image) && image_path(image)[0] == '/' &&
           fstatat(image_root(image), image_path(image) + 1, &file, 0) == 0 &&
           file.st_ino == inode && memcmp(&file.st_mtim, &modified, sizeof modified) != 0;
}

static struct image *take_kept(struct image_store *store, const struct mapping *first,
                               const struct front *front)
{
    for (size_t index = 0; index < store->count; index++) {
        if (store->kept[index].device != first->device || store->kept[index].inode != first->inode)
            continue;
        SCOPED(image_guard) struct image *image = take(store, index);
        bool holds = !image_was_overwritten(image) && !was_modified(image, first->inode) &&
                     (!front->size || front_matches(image, front));
        return holds ? g_steal_pointer(&image) : NULL;
    }
    return NULL;
}

struct image *image_store_get(struct image_store *store, struct process *process,
                              const struct mapping *first)
{
    struct front front;
    front.size = process_read(process, first->start, front.bytes, sizeof front.bytes);
    if (front.size >= SELFMAG && memcmp(front.bytes, ELFMAG, SELFMAG) != 0)
        return NULL;
    struct image *image = take_kept(store, first, &front);
    if (!image && !(image = load(store, process, first, &front)))
        return NULL;
    if (store->count == KEPT_IMAGES)
        image_unref(take(store, KEPT_IMAGES - 1));
    memmove(&store->kept[1], &store->kept[0], store->count++ * sizeof *store->kept);
    store->kept[0] = (struct kept){first->device, first->inode, image};
    return image_ref(image);
}
