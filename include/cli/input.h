#pragma once

#include "cli/output.h"

/** Saved profiles, as `report`, `diff` and `check` take them. */
struct input {
    struct profile *profile;
    struct selection selection; // What the options leave of it.
};

/** Reads the files, names them, adds them up and applies the options. `-` is stdin. */
MUST_CHECK bool input_read(const struct output *output, char *const *paths, unsigned count,
                           struct input *input, struct error *err);

void input_clear(struct input *input);

/** Ends the program with STATUS_USAGE if `paths` would read stdin twice. NULLs are passed over. */
void input_check_paths(const struct argp_state *state, char *const *paths, unsigned count);
