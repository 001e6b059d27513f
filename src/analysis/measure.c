#include "analysis/measure.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool measure_find(const struct profile *profile, const char *name, struct measure *measure,
                  struct error *err)
{
    *measure = (struct measure){profile, profile->default_value};
    if (!name)
        return true;
    g_autoptr(GString) remedy = g_string_new("--value can be");
    for (unsigned value = 0; value < profile->value_count; value++) {
        if (strcmp(profile->value_type[value].name, name) == 0) {
            measure->value = value;
            return true;
        }
        g_string_append_printf(remedy, "%s %s", value ? "," : "", profile->value_type[value].name);
    }
    return fail(err, 0, remedy->str, "a %s profile has no value '%s'", measure_kind_name(profile),
                name);
}

const char *measure_name(struct measure measure)
{
    return measure.profile->value_type[measure.value].name;
}

int64_t measure_total(struct measure measure)
{
    return profile_total(measure.profile, measure.value);
}

enum measure_unit measure_unit(struct measure measure)
{
    const char *unit = measure.profile->value_type[measure.value].unit;
    if (strcmp(unit, "nanoseconds") == 0)
        return MEASURE_NANOSECONDS;
    if (strcmp(unit, "bytes") == 0)
        return MEASURE_BYTES;
    return strcmp(unit, UNIT_MILLIONTHS) == 0 ? MEASURE_MILLIONTHS : MEASURE_COUNT;
}

struct quantity_text measure_text(struct measure measure, int64_t amount)
{
    struct quantity_text result = {0};
    switch (measure_unit(measure)) {
    case MEASURE_NANOSECONDS:
        return amount ? quantity_time(amount) : (struct quantity_text){"0"};
    case MEASURE_BYTES:
        return amount ? quantity_bytes(amount) : (struct quantity_text){"0"};
    case MEASURE_MILLIONTHS:
        g_snprintf(result.text, sizeof result.text, "%.13g", (double)amount / MILLION);
        break;
    case MEASURE_COUNT:
        g_snprintf(result.text, sizeof result.text, "%" PRId64, amount);
        break;
    }
    return result;
}

static bool is_timed(const struct profile *profile)
{
    return profile->kind == PROFILE_CPU || profile->kind == PROFILE_WALL;
}

int64_t measure_count_size(struct measure measure)
{
    if (is_timed(measure.profile) && measure.value == VALUE_TIME)
        return MAX(measure.profile->period, 1);
    return measure_unit(measure) == MEASURE_MILLIONTHS ? MILLION : 1;
}

/** The chance that one of the blocks of a heap sample was picked, and how many there are. */
static double heap_chance(struct measure measure, const struct profile_sample *sample,
                          double *blocks)
{
    unsigned objects =
        measure.value < VALUE_INUSE_OBJECTS ? VALUE_ALLOC_OBJECTS : VALUE_INUSE_OBJECTS;
    *blocks = fmax(fabs((double)sample->value[objects]), 1);
    const char *one_in = profile_label_value(measure.profile, sample->labels, LABEL_ONE_IN);
    if (one_in)
        return 1 / fmin(fmax(g_ascii_strtod(one_in, NULL), 1), 0x1p62);
    double size = fmax(fabs((double)sample->value[objects + 1]) / *blocks, 1);
    return measure.profile->period > 1 ? -expm1(-size / (double)measure.profile->period) : 1;
}

static double samples_behind(struct measure measure, const struct profile_sample *sample)
{
    if (measure.profile->kind == PROFILE_HEAP) {
        double blocks, chance = heap_chance(measure, sample, &blocks);
        return sample->value[measure.value] ? blocks * chance : 0;
    }
    // Other profilers' files, such as Go's on contention, also count their events first.
    return fabs((double)sample->value[0]) /
           (double)measure_count_size((struct measure){measure.profile, 0});
}

double measure_variance(struct measure measure, const struct profile_sample *sample)
{
    double amount = fabs((double)sample->value[measure.value]);
    double samples = samples_behind(measure, sample);
    // FRAME_UNSAMPLED is read from a clock, about as finely as a sample would tell.
    if (samples == 0)
        return amount * (double)measure_count_size(measure);
    double blocks, variance = amount * amount / samples;
    if (measure.profile->kind == PROFILE_HEAP)
        variance *= 1 - heap_chance(measure, sample, &blocks);
    return variance;
}

int64_t measure_samples(struct measure measure)
{
    double samples = 0;
    for (uint32_t id = 0; id < measure.profile->samples->len; id++)
        samples += samples_behind(measure, profile_sample_at(measure.profile, id));
    return llround(fmin(samples, 0x1p62));
}

char *measure_describe(struct measure measure)
{
    const struct profile *profile = measure.profile;
    enum measure_unit unit = measure_unit(measure);
    GString *text = g_string_new(measure_text(measure, measure_total(measure)).text);
    bool has_unit = unit == MEASURE_NANOSECONDS || unit == MEASURE_BYTES;
    if (is_timed(profile) && measure.value == VALUE_TIME)
        g_string_append_printf(text, " of %s time in %" PRId64 " samples",
                               measure_kind_name(profile), measure_samples(measure));
    else
        g_string_append_printf(text, " %s%s", has_unit ? "of " : "", measure_name(measure));
    if (profile->duration > 0)
        g_string_append_printf(text, ", %s %s", profile->kind == PROFILE_HEAP ? "after" : "over",
                               quantity_time(profile->duration).text);
    return g_string_free(text, false);
}

bool measure_lacks_unit(const struct profile *profile)
{
    return profile->value_count == 1 && strcmp(profile->value_type[0].name, "samples") == 0;
}

const char *measure_kind_name(const struct profile *profile)
{
    static const char *const names[] = {
        [PROFILE_CPU] = "CPU", [PROFILE_WALL] = "wall", [PROFILE_HEAP] = "heap"};
    if (profile->kind != PROFILE_OTHER)
        return names[profile->kind];
    return measure_lacks_unit(profile) ? "folded"
                                       : profile->value_type[profile->default_value].name;
}

bool measure_allow_fractions(struct profile *profile)
{
    if (measure_unit((struct measure){profile, 0}) == MEASURE_MILLIONTHS)
        return true;
    if (profile_magnitude(profile, 0) * MILLION > PROFILE_MAX_MAGNITUDE)
        return false;
    profile->value_type[0].unit = profile_intern(profile, UNIT_MILLIONTHS);
    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        int64_t rest[PROFILE_MAX_VALUES] = {sample->value[0] * (MILLION - 1)};
        profile_add_sample(profile, sample->stack, sample->labels, rest);
    }
    return true;
}
