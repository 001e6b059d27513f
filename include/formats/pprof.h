#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* What pprof has no field for travels in comments that begin like this. Its `#` hides them. */
#define PPROF_RECORDING_ID "#recording "
#define PPROF_SPANS_PROCESSES "#spans processes"
#define PPROF_POINT "#point " // Then the time, the bytes and the series.

/** Writes a named profile, gzipped. For memory, use `open_memstream`. The caller checks `stream`.
 */
void pprof_write(const struct profile *profile, FILE *stream);
