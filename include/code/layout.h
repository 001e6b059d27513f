#pragma once

#include "code/address_space.h"
#include "code/loader.h"

/** One executable mapping, and when it is known to have held its code. */
struct region {
    struct code_region code; // Holds a reference to its image.
    uint64_t header;         // Where the image's ELF header is.
    dev_t device;
    ino_t inode;
    struct load load;
    int64_t since, until;
};

/** Returns the executable regions of `maps` by address. Images are taken from `known` if there. */
GArray *layout_read(struct image_store *store, struct process *process, const struct maps *maps,
                    const GArray *known);

/** An empty array of regions, which releases the images of those that leave it. */
GArray *layout_create(void);

/** Returns the first region that ends above `address`, or NULL. */
struct region *layout_find_from(const GArray *layout, uint64_t address);

/** Returns a region that shares an address with the range, or NULL. */
static inline struct region *layout_find(const GArray *layout, uint64_t start, uint64_t end)
{
    struct region *region = layout_find_from(layout, start);
    return region && region->code.start < end ? region : NULL;
}

#define LAYOUT_EACH(each, layout)                                                                  \
    for (struct region *each /* NOLINT(bugprone-macro-parentheses) */ = (void *)(layout)->data;    \
         (layout)->len && (each) < &g_array_index(layout, struct region, (layout)->len); (each)++)
