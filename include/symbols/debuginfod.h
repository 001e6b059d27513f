#pragma once

#include <stdbool.h>

/*
 * The servers in DEBUGINFOD_URLS, asked through `debuginfod-find`: its library would load curl at
 * every start of the sampler.
 */

/** False unless the user named a server, and again once asking has failed. */
bool debuginfod_is_usable(void);

/**
 * Returns the path of a copy of the `debuginfo` or `executable` with this build id, to g_free, or
 * NULL. Any failure but a server's not having it is a warning.
 */
char *debuginfod_fetch(const char *kind, const char *build_id);
