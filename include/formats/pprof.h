#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* What pprof has no field for travels in comments that begin like this. Its `#` hides them. */
#define PPROF_RECORDING_ID "#recording "
#define PPROF_SPANS_PROCESSES "#spans processes"
#define PPROF_POINT "#point "     // Then the time, the bytes and the series.
#define PPROF_ELAPSED "#elapsed " // From the start of the recording until the file's time.
// Then LABEL_ONE_IN, or 0, for each sample in turn. As a label it would keep other programs from
// subtracting one snapshot from another.
#define PPROF_ONE_IN "#one_in"

/** Writes a named profile, gzipped. For memory, use `open_memstream`. The caller checks `stream`.
 */
void pprof_write(const struct profile *profile, FILE *stream);

/** The same for a heap snapshot that a collector is to file under the moment when it was taken. */
void pprof_write_instant(const struct profile *profile, FILE *stream);
