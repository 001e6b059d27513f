#pragma once

#include "base/error.h"
#include "code/elf_view.h"

#include <stddef.h>
#include <stdint.h>
#include <time.h>

/**
 * One ELF file (or the vDSO), shared by every process that maps it, and usable after they end.
 * Addresses are link-time ones. These calls are safe from any thread.
 */
struct image;

struct process;

/** Where an image keeps its code, as pprof describes a mapping. */
struct image_code_range {
    uint64_t start, end, file_offset;
};

/** Opens the file that `fd` reads, and takes the descriptor over. `path` is only its name. */
MUST_CHECK struct image *image_open(int fd, const char *path, struct error *err);

/** Takes over `bytes`, from `code/file_view.h`, also when it fails. */
MUST_CHECK struct image *image_from_bytes(const uint8_t *bytes, size_t size, const char *path,
                                          struct error *err);

/**
 * Rebuilds the image whose ELF header `process` has at `address`, for when there is no file. It
 * has the code, the unwind tables and the dynamic symbols. Returns NULL if it cannot be read.
 */
struct image *image_from_memory(struct process *process, uint64_t address, const char *path);

struct image *image_ref(struct image *image);

/** Accepts NULL. */
void image_unref(struct image *image);
DEFINE_GUARD(image, image_unref)

/** The path that the target knows it by. */
const char *image_path(const struct image *image);

/** In lower-case hexadecimal; empty if it has none. */
const char *image_build_id(const struct image *image);

/** Never 0, and never the same for two images, even after one is freed. */
uint64_t image_serial(const struct image *image);

struct image_code_range image_code_range(const struct image *image);

/** The headers as they were when the image was opened. */
const struct elf_view *image_view(const struct image *image);

const Elf64_Phdr *image_segments(const struct image *image, size_t *count);

/** The first program header of `type`, or NULL. */
const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);

/** The file's bytes that are loaded at `address`, to the end of their segment; or NULL. */
const uint8_t *image_at(const struct image *image, uint64_t address, size_t *size);

enum {
    IMAGE_FRONT_LIMIT = 4096
};

/** The headers and the build id as they were at first: what tells it from others in memory. */
const uint8_t *image_front(const struct image *image, size_t *size);

/**
 * The bytes of the file, for `elf_memory`. They stay readable while the image lives, even if the
 * file shrinks. They are read-only, and libelf writes to a section's header when it inflates it.
 * An image rebuilt from the target's memory has program headers but no sections.
 */
const uint8_t *image_bytes(const struct image *image, size_t *size);

/** True once the file was overwritten in place, so that its bytes must not be believed. */
bool image_was_overwritten(const struct image *image);

/** When the file was last written before it was opened; zero if there is no file. */
struct timespec image_modified_at(const struct image *image);

/** A descriptor for the root folder of the first process that mapped it, or -1. Borrowed. */
int image_root(const struct image *image);

/** Takes over a reference to `root`, a descriptor in a g_atomic_rc_box. Call it before sharing. */
void image_set_root(struct image *image, int *root);

/** Releases such a reference. Accepts NULL. */
void image_root_unref(void *root);

/** The unwind tables, opened on first use. Never NULL. See `code/cfi.h`. */
struct cfi *image_cfi(struct image *image);

/** Gives the start of the function at `address` as the unwind tables have it. */
MUST_CHECK bool image_function_start(struct image *image, uint64_t address, uint64_t *start);

/** The image's own function symbols, read on first use. Never NULL. See `code/symbol_table.h`. */
const struct symbol_table *image_symbols(struct image *image);
