#include "symbols/elf_file.h"

#include "base/descriptor.h"
#include "target/root_path.h"

#include <fcntl.h>
#include <glib.h>

struct elf_file *elf_file_from_image(struct image *image)
{
    struct span bytes = {0};
    if (!image_was_overwritten(image))
        bytes.bytes = image_bytes(image, &bytes.size);
    struct elf_file *file = g_new(struct elf_file, 1);
    *file = (struct elf_file){image_ref(image), elf_view_open(bytes)};
    return file;
}

struct elf_file *elf_file_open(int root, const char *path)
{
    SCOPED(descriptor_close) int located =
        root == ELF_FILE_OWN_ROOT ? open(path, O_PATH | O_CLOEXEC) : root_path_locate(root, path);
    struct stat status;
    int fd = located < 0 ? -1 : root_path_open_regular(located, &status);
    SCOPED(image_guard) struct image *image = fd < 0 ? NULL : image_open(fd, path, NULL);
    return image ? elf_file_from_image(image) : NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_view_close(&file->view);
    image_unref(file->image);
    g_free(file);
}
