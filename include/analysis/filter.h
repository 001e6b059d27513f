#pragma once

#include "analysis/view.h"

/** POSIX extended regular expressions, of which any may match. NULL is a list of none. */
struct patterns;

/** Adds `text` to `*patterns`, creating it if need be. */
MUST_CHECK bool patterns_add(struct patterns **patterns, const char *text, struct error *err);
bool patterns_match(const struct patterns *patterns, const char *name);
void patterns_destroy(struct patterns *patterns);
DEFINE_GUARD(patterns, patterns_destroy)

struct filter {
    struct patterns *focus;  // Keep only the stacks with a frame that matches.
    struct patterns *ignore; // Drop those.
    struct patterns *hide;   // Remove the frames that match.
};

void filter_clear(struct filter *filter);

/**
 * Returns a filtered copy for the caller to destroy, or NULL if `filter` has no patterns. They are
 * tried on names, and on the files, processes, threads and states that `shown` puts in frames.
 * A comment in the copy says how much of `measure` was kept.
 */
struct profile *filter_apply(const struct filter *filter, struct measure measure,
                             const struct view_options *shown);
