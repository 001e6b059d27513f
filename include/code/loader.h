#pragma once

#include "code/image.h"

#include <glib.h>

/*
 * glibc's loader numbers the libraries that it loads. That alone tells a library that has stayed
 * from one that was unloaded and came back, with another in its place meanwhile. With any other
 * loader there are no loads to be seen; musl's never unloads.
 */

/** One library in the loader's list. */
struct load {
    uint64_t node; // Where the loader keeps it; 0 for no load.
    uint64_t bias;
    uint64_t number;
};

/** Starts as all zeros, and again after `exec`. */
struct loader {
    uint64_t debug;       // The address of its `r_debug`.
    size_t number_offset; // Within a node.
    uint64_t next_number; // One more than any that was seen.
};

/** Finds the loader's list from the program. Returns whether `loader_list` can work. */
bool loader_locate(struct loader *loader, struct process *process, const struct image *program,
                   uint64_t bias);

/**
 * Returns the loads, oldest first. Those numbered below `*unbroken` were not preceded, since the
 * last call, by a load that came and went unseen. Returns none if part of the list is unreadable.
 */
GArray *loader_list(struct loader *loader, struct process *process, uint64_t *unbroken);

/** Whether `load` is still in the list. */
bool loader_still_has(const struct loader *loader, struct process *process,
                      const struct load *load);
