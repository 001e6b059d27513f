#pragma once

#include <glib.h>

/**
 * Reads the build id of each ELF file in and below the folders, whatever it is called. Returns a
 * table from build id to a GPtrArray of paths. Past 50,000 entries it stops, with a warning.
 */
GHashTable *folder_index_build(char **folders);
