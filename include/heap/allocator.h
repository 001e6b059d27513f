#pragma once

#include "code/address_space.h"
#include "heap/agent.h"

#include <glib.h>

enum allocator_kind {
    ALLOCATOR_GLIBC,
    ALLOCATOR_MUSL,
    ALLOCATOR_JEMALLOC,
    ALLOCATOR_TCMALLOC,
    ALLOCATOR_OTHER, // It may be an allocator, or pass the calls on to one.
};

/** A module's `malloc` family, under one prefix such as `je_`. */
struct allocator {
    enum allocator_kind kind;
    struct image *image; // A reference.
    uint64_t bias;
    const char *prefix;
    bool is_program; // Linked into the main program.
};

/** A function to hook. */
struct allocator_entry {
    const char *name; // Lives as long as the set.
    const struct allocator *allocator;
    uint64_t address, size;
    struct agent_hook hook; // All but `original`.
};

/**
 * Every allocator in a process. Which of them the loader has bound a call to does not matter: all
 * are hooked, and a sample taken inside another hooked call is discarded.
 */
struct allocator_set {
    GPtrArray *allocators;
    GArray *entries;
    GArray *shortcut_places; // See `heap/shortcuts.h`.
    struct error obstacle;   // Why the entries cannot be hooked; an empty cause if they can.
    GPtrArray *gaps;         // What hooking them would miss, as warnings.
};

/** Fails, with the cause, if there is none. Does not touch the process. */
MUST_CHECK struct allocator_set *allocator_set_find(struct address_space *space, struct error *err);

struct allocator_set *allocator_set_ref(struct allocator_set *set);

/** Accepts NULL. */
void allocator_set_unref(struct allocator_set *set);
DEFINE_GUARD(allocator_set, allocator_set_unref)

/** Whether a link-time address in `image` is inside one of the entries. */
bool allocator_set_holds(const struct allocator_set *set, const struct image *image,
                         uint64_t address);

/** `glibc`, `musl`, `jemalloc`, `tcmalloc`, or else the name of its file. */
const char *allocator_name(const struct allocator *allocator);

/** The address in the process of a function in the allocator's module, or 0. */
uint64_t allocator_function(const struct allocator *allocator, const char *prefix,
                            const char *name);

/** Whether `image` is glibc's dynamic loader. */
bool allocator_is_loader(const struct image *image);

/** Returns a `struct code_region` for each ELF module that the process has now. */
GArray *allocator_list_modules(struct address_space *space);
