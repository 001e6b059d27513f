#pragma once

#include "analysis/rules.h"
#include "formats/sheet.h"

/** The verdict of the worst of `findings`, which are of struct finding. */
enum verdict findings_verdict(const GPtrArray *findings);

/** Writes what every rule found in the profile called `name`, then who is to blame. */
void findings_write(const GPtrArray *findings, const char *name, enum sheet_style style,
                    FILE *stream);
