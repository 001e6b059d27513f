#pragma once

#include "code/image.h"

#include <sys/types.h>

/** A language's runtime that we recognise, and what gives its functions names. */
struct language {
    const char *name;
    const char *files[4];  // Patterns for the name of its program, library or process.
    const char *function;  // One that its program or library defines, under whatever name.
    const char *loops[5];  // Patterns for its interpreter's loop, also as it shows when stripped.
    const char *advice;    // Lines. NULL if it needs nothing.
    bool has_perf_support; // It can write a perf map or a jitdump.
    bool map_goes_stale;   // It writes one only when asked.
    const char *compiler;  // What it leaves in `.comment`, which stripping keeps.
};

enum {
    LANGUAGE_COUNT = 14
};

/** The first stands for a JIT that is none of the others. */
extern const struct language LANGUAGES[LANGUAGE_COUNT];

/* Each returns NULL if there is none. */
const struct language *language_of_file(const char *path);
const struct language *language_of_image(struct image *image);
const struct language *language_of_loop(const char *function);

/** Returns the advice for one process, to g_free. */
char *language_advice(const struct language *language, pid_t pid);
