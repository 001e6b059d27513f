#pragma once

#include "capture/watch.h"

/* What happens to all threads at once. */

/** Samples for the tick in `watch->tick`. `retakes_wanted` says that the consumer asked for some.
 */
void round_sample(struct watch *watch, bool retakes_wanted);

/** Settles the accounts that have enough samples. Call it about once a second. */
void round_review(struct watch *watch);

/** Gives out all time up to now. */
void round_flush(struct watch *watch);

/** After a time in which we could not sample, gives it up as unsampled. */
void round_write_off_gap(struct watch *watch, int64_t now);

/** Returns the first moment at which a tick could take a sample. */
int64_t round_earliest(const struct watch *watch);
