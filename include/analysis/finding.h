#pragma once

#include "analysis/rules.h"

/* How the rules build their findings. */

/** Takes over `rule`. */
PRINTF_LIKE(3, 4)
struct finding *finding_create(enum verdict verdict, char *rule, const char *found_format, ...);

/** Takes over `figure` and `frames`. */
void finding_add_culprit(GPtrArray *culprits, char *figure, char *frames);

/**
 * Blames the heaviest stacks through the frames that `guilty` marks by id, or of all if it is
 * NULL. In a view that compares, those are the stacks that grew most.
 */
void finding_blame_stacks(struct finding *finding, const struct view *view, const bool *guilty);

/** The first level of `row` whose frame `marked` marks, or its depth if there is none. */
uint32_t finding_marked_level(const struct view_row *row, const bool *marked);

/** Such as `12.5% (1.20 s)`, to g_free. */
char *finding_share_text(const struct view *view, unsigned column, int64_t amount);

/** Such as `12.5% (1.20 s) to 25.0% (2.80 s)`, to g_free. */
char *finding_growth_text(const struct view *view, int64_t before, int64_t after);
