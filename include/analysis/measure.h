#pragma once

#include "base/error.h"
#include "base/quantity.h"
#include "profile/profile.h"

/** The unit of folded counts that have fractions. */
#define UNIT_MILLIONTHS "millionths"
enum {
    MILLION = 1000000
};

/** One of a profile's values: what an answer is given in. */
struct measure {
    const struct profile *profile;
    unsigned value;
};

/** Finds the value called `name`, or the profile's default if that is NULL. */
MUST_CHECK bool measure_find(const struct profile *profile, const char *name,
                             struct measure *measure, struct error *err);

/** Such as `cpu` or `inuse_space`. */
const char *measure_name(struct measure measure);

int64_t measure_total(struct measure measure);

enum measure_unit {
    MEASURE_COUNT,
    MEASURE_MILLIONTHS,
    MEASURE_NANOSECONDS,
    MEASURE_BYTES,
};

enum measure_unit measure_unit(struct measure measure);

/** An amount for people to read: `1.20 s`, `512 B`, `42`. */
struct quantity_text measure_text(struct measure measure, int64_t amount);

/** The amount that one count of folded output stands for. At least 1. */
int64_t measure_count_size(struct measure measure);

/** How far a sample's amount may be from the truth, as a variance, given how it was sampled. */
double measure_variance(struct measure measure, const struct profile_sample *sample);

/** The samples that were really taken. A heap profile does not say, and gives an estimate. */
int64_t measure_samples(struct measure measure);

/** Such as `9.87 s of CPU time in 977 samples, over 10.0 s`, to g_free. Any bytes. */
char *measure_describe(struct measure measure);

/** `CPU`, `wall`, `heap`, `folded`, or the name of its value. */
const char *measure_kind_name(const struct profile *profile);

/** True for folded stacks, whose counts have no unit, and for pprof files made from them. */
bool measure_lacks_unit(const struct profile *profile);

/** Restates a profile of whole counts in UNIT_MILLIONTHS. Fails if they are too large for it. */
MUST_CHECK bool measure_allow_fractions(struct profile *profile);
