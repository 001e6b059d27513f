#pragma once

#include "capture/capture.h"
#include "recording/collector.h"
#include "recording/recording.h"

/** Adds up the events of a capture into a CPU or wall profile. Use it from one thread at a time. */
struct tally;

/** Both are borrowed. */
struct tally *tally_create(struct capture *capture, struct collector *collector);

void tally_destroy(struct tally *tally);

void tally_apply(struct tally *tally, const struct event *event);

/** Returns the unnamed profile of all that has been settled. */
struct profile *tally_snapshot(struct tally *tally, enum snapshot_window window);
