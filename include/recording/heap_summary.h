#pragma once

#include "recording/heap_roster.h"
#include "recording/recording.h"

/** Adds what grew, how that compares with the process as a whole, and what was lost. */
void heap_summary_add(struct summary *summary, const struct heap_roster *roster,
                      struct symbolizer *symbolizer);

/** The part of it that names stacks: those that grew steadily, filled once, or only churn. */
void heap_summary_add_stacks(struct summary *summary, const struct heap_books *books,
                             struct symbolizer *symbolizer, bool name_processes);
