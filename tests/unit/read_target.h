#pragma once

#include "unit.h"

/** Returns the bytes of a program that was built from tests/targets. */
static inline GBytes *read_target(const char *name)
{
    const char *folder = g_getenv("SAMPLER_TARGETS");
    g_autofree char *path = g_build_filename(folder ? folder : "build/targets", name, NULL);
    char *bytes;
    size_t size;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}
