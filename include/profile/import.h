#pragma once

#include "profile/profile.h"

/** Copies entries from one profile to another, each once. Mapping 0 is always copied first. */
struct profile_import;

struct profile_import *profile_import_create(struct profile *into, const struct profile *from);
void profile_import_destroy(struct profile_import *import);
DEFINE_GUARD(profile_import, profile_import_destroy)

/* Each takes an id in `from`, and returns the id in `into`. */
uint32_t profile_import_location(struct profile_import *import, uint32_t location);
uint32_t profile_import_stack(struct profile_import *import, uint32_t stack);
uint32_t profile_import_labels(struct profile_import *import, uint32_t labels);

/** Adds a location that is not in `from`, but whose mapping and functions are. */
uint32_t profile_import_variant(struct profile_import *import,
                                const struct profile_location *variant);

/** Adds every sample of `from` to `into`, which must have the same value types. */
void profile_import_samples(struct profile *into, const struct profile *from);
