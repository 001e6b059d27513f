#pragma once

#include "code/elf_view.h"
#include "code/image.h"

/** A program, a library or a debug file, with its sections. */
struct elf_file {
    struct image *image;
    struct elf_view view; // Empty if the file had been overwritten.
};

/** Takes a reference to `image`. */
struct elf_file *elf_file_from_image(struct image *image);

enum {
    ELF_FILE_OWN_ROOT = -2 // The path means what it would to any program here.
};

/** Opens `path` inside the folder `root`. NULL unless it is a regular file, and ELF. */
struct elf_file *elf_file_open(int root, const char *path);

/** Accepts NULL. */
void elf_file_close(struct elf_file *file);
DEFINE_GUARD(elf_file, elf_file_close)
