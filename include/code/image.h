#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/**
 * One ELF file (or the vDSO), shared by every process that maps it, and usable after they end.
 * Addresses are link-time ones. These calls are safe from any thread.
 */
struct image;

/** Where an image keeps its code, as pprof describes a mapping. */
struct image_code_range {
    uint64_t start, end, file_offset;
};

/** Opens the file that `fd` reads, and takes the descriptor over. `path` is only its name. */
MUST_CHECK struct image *image_open(int fd, const char *path, struct error *err);

struct image *image_ref(struct image *image);

/** Accepts NULL. */
void image_unref(struct image *image);
DEFINE_GUARD(image, image_unref)

/** The path that the target knows it by. */
const char *image_path(const struct image *image);

/** In lower-case hexadecimal; empty if it has none. */
const char *image_build_id(const struct image *image);

struct image_code_range image_code_range(const struct image *image);

/**
 * The bytes of the file, for `elf_memory`. They stay readable while the image lives, even if the
 * file shrinks. An image rebuilt from the target's memory has program headers but no sections.
 */
const uint8_t *image_bytes(const struct image *image, size_t *size);

/** True once the file was overwritten in place, so that its bytes must not be believed. */
bool image_was_overwritten(const struct image *image);

/** A descriptor for the root folder of the first process that mapped it, or -1. Borrowed. */
int image_root(const struct image *image);

/** Gives the start of the function at `address` as the unwind tables have it. */
MUST_CHECK bool image_function_start(struct image *image, uint64_t address, uint64_t *start);

/** The image's own function symbols, read on first use. Never NULL. See `code/symbol_table.h`. */
const struct symbol_table *image_symbols(struct image *image);
