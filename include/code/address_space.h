#pragma once

#include "code/image_store.h"
#include "code/jit_table.h"

/** What code is at each address of one process, across `dlopen`, `dlclose` and `exec`. */
struct address_space;

enum code_kind {
    CODE_UNKNOWN, // Nothing executable, or we cannot tell what was there at the time.
    CODE_IMAGE,
    CODE_JIT, // Executable memory that is no ELF file.
};

struct code_region {
    enum code_kind kind;
    uint64_t start, end;
    struct image *image; // CODE_IMAGE only. Lives until the next sync.
    uint64_t bias;       // An address in the process, less this, is the link-time address.
};

/** Reads the mappings now, so that the code can be named after the process ends. */
struct address_space *address_space_create(struct image_store *store, struct process *process);

/** Accepts NULL. */
void address_space_destroy(struct address_space *space);
DEFINE_GUARD(address_space, address_space_destroy)

/**
 * Catches up with the process; call it before each batch of samples, after they were taken.
 * It is cheap when nothing has changed. Returns whether an image or a perf map changed since
 * the last call, in which case the caller should keep its batches small for a while.
 */
bool address_space_sync(struct address_space *space);

/**
 * What was at `address` at `time`, which is past and at most a second or two old. A process that
 * has unloaded libraries has unknown code before the space was created: do that before sampling.
 */
struct code_region address_space_find(struct address_space *space, uint64_t address, int64_t time);

/** The same for a word that may be no address at all: a miss does not read the mappings again. */
struct code_region address_space_peek(struct address_space *space, uint64_t address, int64_t time);

/**
 * Reads `region`: an image's code from its file, and other code as it was at its first use since
 * the last sync, or before the process ended. Returns the bytes read before the first gap.
 */
size_t address_space_read(struct address_space *space, const struct code_region *region,
                          uint64_t address, void *buffer, size_t size);

/** The main program, or NULL. Lives until the next sync. */
struct image *address_space_program(struct address_space *space);

/** Whether it has loaded the JVM. */
bool address_space_runs_hotspot(const struct address_space *space);

/** Never NULL. Lives until the next sync. */
struct jit_table *address_space_jit(struct address_space *space);

struct process *address_space_process(struct address_space *space);
