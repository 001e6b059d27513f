#pragma once

#include "code/image.h"
#include "target/maps.h"

/** Shares images among address spaces by identity. Use it and them from one thread at a time. */
struct image_store;

struct image_store *image_store_create(void);

/** Accepts NULL. Images that are still referenced live on. */
void image_store_destroy(struct image_store *store);

/**
 * Returns a reference to the image that `process` has mapped at `first`, which holds the start of
 * the file, or NULL if that is no ELF file or cannot be read. It is the file that was loaded, even
 * if its path now leads to another.
 */
struct image *image_store_get(struct image_store *store, struct process *process,
                              const struct mapping *first);

/** Whether the ELF headers that `process` has at `address` are those of `image`. */
bool image_is_loaded_at(const struct image *image, struct process *process, uint64_t address);
