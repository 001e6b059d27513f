#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Saved profiles: folded stacks or pprof, gzipped or not, told apart by their content.
 * Each function returns a profile for the caller to destroy, or NULL. `name` is for messages.
 */

/** The most frames that a stack may have. */
#define READ_MAX_DEPTH 1000000

/** Reads the file at `path`, or stdin for `-`. */
MUST_CHECK struct profile *read_profile_file(const char *path, struct error *err);

/** Takes over `content`, to free it as early as it can. */
MUST_CHECK struct profile *read_profile(GBytes *content, const char *name, struct error *err);

/** The same for one format, not compressed. */
MUST_CHECK struct profile *folded_read(GBytes *content, const char *name, struct error *err);
MUST_CHECK struct profile *pprof_read(GBytes *content, const char *name, struct error *err);

/** What to call `path` in a message. */
const char *read_name(const char *path);
