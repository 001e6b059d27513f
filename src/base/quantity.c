#include "base/quantity.h"

#include <glib.h>
#include <math.h>
#include <string.h>

struct unit {
    const char *name;
    double scale;
};

// Leaves room to add a duration to a clock reading.
static const double LARGEST = 4e18;

static const char *read_decimal(const char *text, double *number)
{
    size_t length = strspn(text, "0123456789.");
    g_autofree char *digits = g_strndup(text, length);
    char *end;
    *number = g_ascii_strtod(digits, &end);
    return length > 0 && *end == '\0' && *number <= LARGEST ? text + length : NULL;
}

static bool parse_with_units(const char *text, const struct unit *units, int64_t *amount)
{
    double number;
    const char *suffix = read_decimal(text, &number);
    for (; suffix && units->name; units++) {
        if (g_ascii_strcasecmp(suffix, units->name) == 0 && number * units->scale <= LARGEST) {
            *amount = llround(number * units->scale);
            return true;
        }
    }
    return false;
}

bool quantity_parse_number(const char *text, double *number)
{
    const char *rest = read_decimal(text, number);
    return rest && *rest == '\0';
}

bool quantity_parse_time(const char *text, int64_t *nanoseconds)
{
    static const struct unit units[] = {{"", 1e9},     {"ns", 1},     {"us", 1e3},
                                        {"ms", 1e6},   {"s", 1e9},    {"m", 60e9},
                                        {"min", 60e9}, {"h", 3600e9}, {0}};
    // `10M` is a size, never ten minutes.
    return !g_str_has_suffix(text, "M") && parse_with_units(text, units, nanoseconds);
}

bool quantity_parse_bytes(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {{"", 1},        {"B", 1},        {"K", 0x1p10},
                                        {"KB", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
                                        {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},
                                        {"GB", 0x1p30}, {"GiB", 0x1p30}, {0}};
    return parse_with_units(text, units, bytes);
}

static struct quantity_text format_with_units(int64_t amount, const struct unit *units)
{
    double size = fabs((double)amount);
    while (units[1].name && size >= units[1].scale)
        units++;
    size /= units->scale;
    int decimals = units->scale == 1 || size >= 100 ? 0 : size >= 10 ? 1 : 2;
    struct quantity_text result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, (double)amount / units->scale,
               units->name);
    return result;
}

struct quantity_text quantity_time(int64_t nanoseconds)
{
    static const struct unit units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
    return format_with_units(nanoseconds, units);
}

struct quantity_text quantity_bytes(int64_t bytes)
{
    static const struct unit units[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                        {"GiB", 0x1p30}, {"TiB", 0x1p40}, {0}};
    return format_with_units(bytes, units);
}
