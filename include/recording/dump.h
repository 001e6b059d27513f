#pragma once

#include "base/error.h"
#include "profile/thread_dump.h"
#include "symbols/symbolizer.h"

/** Samples each thread once. Call `signals_take_over` first. */
MUST_CHECK bool dump_take(pid_t pid, bool subprocesses, const struct symbolizer_options *naming,
                          struct thread_dump *dump, struct error *err);
