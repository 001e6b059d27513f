#pragma once

#include "target/process.h"

/** One line of /proc/PID/maps. */
struct mapping {
    uint64_t start, end, file_offset;
    dev_t device;
    ino_t inode;
    bool readable, writable, executable, shared;
    bool deleted;     // The kernel's " (deleted)" is not part of `path`.
    const char *path; // As the target sees it; `[stack]` and the like; empty when anonymous.
};

/** The mappings of a process at one moment, sorted by address. */
struct maps {
    struct mapping *mapping;
    size_t count;
    char *text; // Owns the paths.
};

/** Returns NULL if the process is gone or may not be read. */
struct maps *maps_read(struct process *process);

/** Parses and takes over `text`, from g_malloc. Lines that do not parse are left out. */
struct maps *maps_parse(char *text);

/** Returns the mapping that holds `address`, or NULL. */
const struct mapping *maps_find(const struct maps *maps, uint64_t address);

/** Returns the first mapping that ends above `address`, or NULL. */
const struct mapping *maps_find_from(const struct maps *maps, uint64_t address);

/**
 * Returns the mapping that is the whole of a thread's stack and holds `sp`, or NULL if `sp` is
 * elsewhere: goroutines and fibers have their stacks among other data.
 */
const struct mapping *maps_find_stack(const struct maps *maps, uint64_t sp);

/** Accepts NULL. */
void maps_destroy(struct maps *maps);
DEFINE_GUARD(maps, maps_destroy)
