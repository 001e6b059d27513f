#include "analysis/budget.h"

#include "analysis/compare.h"

#include <math.h>
#include <string.h>

static bool parse_percent(const char *text, double *percent)
{
    g_autofree char *number = g_strndup(text, strcspn(text, "%"));
    return strcmp(text + strlen(number), "%") == 0 && quantity_parse_number(number, percent);
}

bool budget_is_relative(const char *text)
{
    double percent;
    return parse_percent(text, &percent);
}

bool budget_is_valid(const char *text)
{
    int64_t amount;
    return budget_is_relative(text) || quantity_parse_time(text, &amount) ||
           quantity_parse_bytes(text, &amount);
}

static int64_t bounded(double amount)
{
    return llround(CLAMP(amount, 0, PROFILE_MAX_MAGNITUDE));
}

bool budget_resolve(const char *text, struct measure measure, struct measure baseline,
                    int64_t *limit, struct error *err)
{
    double number;
    if (parse_percent(text, &number)) {
        *limit = bounded((double)measure_total(baseline) * number / 100);
        return compare_check(baseline, measure, COMPARE_AMOUNTS, err);
    }
    enum measure_unit unit = measure_unit(measure);
    const char *remedy = measure_lacks_unit(measure.profile)
                             ? "folded stacks have no unit: save the profile as pprof, with -o "
                               "NAME.pb.gz, or give a plain count"
                             : "give a plain count, or choose another --value";
    if (unit == MEASURE_NANOSECONDS) {
        if (quantity_parse_time(text, limit))
            return true;
        remedy = "give a time, such as 2s or 500ms";
    } else if (unit == MEASURE_BYTES) {
        if (quantity_parse_bytes(text, limit))
            return true;
        remedy = "give a size, such as 512K or 10M";
    } else if (quantity_parse_number(text, &number)) {
        *limit = bounded(number * (double)measure_count_size(measure));
        return true;
    }
    return fail(err, 0, remedy, "--max-total %s does not fit the %s of a %s profile", text,
                measure_name(measure), measure_kind_name(measure.profile));
}
