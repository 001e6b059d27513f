#pragma once

#include "analysis/filter.h"

/* The rules of `sampler check`. Each looks at a profile and returns what it found. */

enum verdict {
    VERDICT_NOTE, // No rule: something worth knowing.
    VERDICT_PASS,
    VERDICT_UNSURE, // Too few samples to tell.
    VERDICT_FAIL,
};

/** A function or a stack, and the figures that it is blamed for. */
struct culprit {
    char *figure, *frames;
};

struct finding {
    enum verdict verdict;
    char *rule;                    // As the user would type it.
    char *found;                   // Figures and our own words; no name from the profile.
    GPtrArray *functions, *stacks; // Of struct culprit, the worst first. Empty unless it failed.
};

void finding_destroy(struct finding *finding);

/* These take a view of one column. `text` is what `pattern` was made from. */
struct finding *rule_not_empty(const struct view *view);
struct finding *rule_min_samples(const struct view *view, int64_t least);
struct finding *rule_expect(const struct view *view, const struct patterns *pattern,
                            const char *text);
struct finding *rule_forbid(const struct view *view, const struct patterns *pattern,
                            const char *text);
struct finding *rule_max_share(const struct view *view, const struct patterns *pattern,
                               const char *text, double percent);

/** `most` is in the view's unit, and `text` is how the user gave it. */
struct finding *rule_max_total(const struct view *view, int64_t most, const char *text);

/**
 * The view that the next two take. How much time no sample placed varies with the machine's load,
 * so it is taken to be spread like the rest.
 */
struct view *rule_baseline_view(struct view_options options, struct measure baseline,
                                struct measure measure);
struct finding *rule_total_change(const struct view *view);
struct finding *rule_max_growth(const struct view *view, double points);
