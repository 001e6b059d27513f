#pragma once

#include "cli/record_options.h"

/** Gets a recording's profiles and summary to where the options say, or failing that, somewhere. */
struct delivery {
    const struct record_options *options;
    unsigned files_written;
};

/** Fails now if a profile or the summary could not be written later. */
MUST_CHECK bool delivery_check(const struct record_options *options, struct error *err);

/** Whether a profile can be written before the end, and does not spoil the final one. */
bool delivery_has_interim(const struct record_options *options);

/** Writes the profile so far, or the window that has ended. False if recording should stop. */
MUST_CHECK bool delivery_interim(struct delivery *delivery, struct recording *recording);

/**
 * Writes the last profile and the summary of a recording that has stopped. `interrupted` says
 * that a signal ended it, and may have ended the reader of our output too.
 */
MUST_CHECK bool delivery_final(struct delivery *delivery, struct recording *recording,
                               bool interrupted);
