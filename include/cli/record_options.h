#pragma once

#include "cli/output.h"
#include "recording/recording.h"

/** An argp child for how to sample: mode, rate and budget. Its input is `struct recording_options
 * *`. */
extern const struct argp sampling_argp;

/** Once both are parsed, checks that they go together, and has `recording` name as `output` asks.
 */
void record_options_join(const struct argp_state *state, struct recording_options *recording,
                         const struct output *output);

/** All that `attach` and `run` are told. */
struct record_options {
    struct recording_options recording;
    struct output *output;
    int64_t every;          // 0 for one profile.
    const char *stats_path; // Or NULL.
    bool quiet;
};

struct record_options record_options_make(void);
void record_options_clear(struct record_options *options);

/** An argp child whose input is a `struct record_options *`. It includes the output options. */
extern const struct argp record_argp;
