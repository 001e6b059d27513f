#include "unit.h"

#include "analysis/growth.h"
#include "base/clock.h"

#include <math.h>

enum shape {
    LEAK,
    LEAK_ON_A_BASE,
    LEAK_IN_STEPS,
    LEAK_UNDER_PEAKS,
    LATE_LEAK,
    FILLED,
    FILLED_AT_THE_END,
    SAWTOOTH,
    COLLAPSED,
    SHAPES
};

/** The leaks gain 1 over the whole time, which `part` runs through from 0 to 1. */
static double amount(enum shape shape, double part, GRand *random)
{
    switch (shape) {
    case LEAK:
        return part;
    case LEAK_ON_A_BASE:
        return part > 0 ? 50 + part : 0;
    case LEAK_IN_STEPS:
        return floor(part * 12) / 12;
    case LEAK_UNDER_PEAKS:
        return part + g_rand_double(random) / 20;
    case LATE_LEAK:
        return MAX(part - 0.3, 0);
    case FILLED:
        return MIN(part, 0.5);
    case FILLED_AT_THE_END:
        return part > 0.9;
    case SAWTOOTH:
        return fmod(part, 0.23);
    default:
        return part < 0.99 ? part : 0.01;
    }
}

TEST(leaks_get_their_rate_and_other_shapes_none_however_long_the_watch)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int notes = 30; notes < 200000; notes = notes * 3 / 2) {
        SCOPED(growth_guard) struct growth *growth = growth_create();
        for (int note = 0; note <= notes; note++) {
            double amounts[SHAPES];
            for (enum shape shape = 0; shape < SHAPES; shape++)
                amounts[shape] = amount(shape, (double)note / notes, random);
            growth_note(growth, note * SECOND, amounts, SHAPES);
        }
        for (enum shape shape = 0; shape < SHAPES; shape++) {
            double gain = growth_per_minute(growth, shape, 0.1) * notes / 60;
            assert_true(shape < FILLED ? fabs(gain - 1) < 0.1 : gain == 0);
        }
    }
}

TEST(a_rise_within_the_noise_or_of_an_unknown_amount_is_no_growth)
{
    SCOPED(growth_guard) struct growth *growth = growth_create();
    assert_true(growth_per_minute(growth, 0, 0) == 0);
    for (int note = 0; note < 20; note++)
        growth_note(growth, note * SECOND, &(double){note}, 1);
    assert_true(growth_per_minute(growth, 0, 5) > 0);
    assert_true(growth_per_minute(growth, 0, 50) == 0);
    assert_true(growth_per_minute(growth, 1, 0) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_get_their_rate_and_other_shapes_none_however_long_the_watch),
        cmocka_unit_test(a_rise_within_the_noise_or_of_an_unknown_amount_is_no_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
