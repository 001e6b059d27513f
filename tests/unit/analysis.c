#include "unit.h"

#include "analysis/merge.h"
#include "analysis/rules.h"
#include "analysis/timeline.h"
#include "base/clock.h"
#include "sketch.h"

enum {
    TRIALS = 1000,
    MOST_STAGES = 20,
};

/** One second of a program whose first stage has `first_share`, and whose others share the rest. */
struct program {
    int stages;
    double first_share;
};

static struct profile *sample_program(GRand *random, struct program program, int samples)
{
    int64_t hits[MOST_STAGES] = {0};
    for (int i = 0; i < samples; i++)
        hits[g_rand_double(random) < program.first_share
                 ? 0
                 : g_rand_int_range(random, 1, program.stages)]++;
    struct profile *profile = profile_create(PROFILE_CPU);
    profile->period = MILLISECOND;
    for (int stage = 0; stage < program.stages; stage++) {
        g_autofree char *stack =
            g_strdup_printf("main|half%d|stage%d|work%d", stage % 2, stage, stage);
        sketch_sample(profile, stack, (int64_t[]){hits[stage], hits[stage] * SECOND / samples});
    }
    return profile;
}

static int count_verdicts(struct program program, double growth, int samples, enum verdict verdict)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct program changed = {program.stages, program.first_share + growth};
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        SCOPED(profile_guard) struct profile *before = sample_program(random, program, samples);
        SCOPED(profile_guard) struct profile *after = sample_program(random, changed, samples);
        SCOPED(view_guard)
        struct view *view = rule_baseline_view((struct view_options){0}, sketch_measure(before),
                                               sketch_measure(after));
        struct finding *finding = rule_max_growth(view, 5);
        count += finding->verdict == verdict;
        finding_destroy(finding);
    }
    return count;
}

static const struct program PROGRAMS[] = {{2, 0.45}, {3, 0.45}, {5, 0.2}, {MOST_STAGES, 0.3}};

TEST(an_unchanged_program_passes_99_times_in_100)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PROGRAMS); i++)
        assert_in_range(count_verdicts(PROGRAMS[i], 0, 1000, VERDICT_PASS), TRIALS * 0.99, TRIALS);
}

TEST(a_regression_of_10_points_fails_90_times_in_100)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PROGRAMS); i++)
        assert_in_range(count_verdicts(PROGRAMS[i], 0.1, 1000, VERDICT_FAIL), TRIALS * 0.9, TRIALS);
}

// In time, these profiles hold 1,000 periods, as those above do.
TEST(noise_comes_from_the_samples_that_were_taken)
{
    assert_in_range(count_verdicts(PROGRAMS[0], 0, 50, VERDICT_UNSURE), TRIALS * 0.99, TRIALS);
}

static struct profile *snapshot(const char *recording, int64_t seconds, int64_t leaked)
{
    struct profile *profile = profile_create(PROFILE_HEAP);
    profile->recording_id = profile_intern(profile, recording);
    profile->duration = seconds * SECOND;
    sketch_sample(profile, "main|leak", (int64_t[]){leaked / 100, leaked, leaked / 100, leaked});
    sketch_sample(profile, "main|table", (int64_t[]){1, 50, 1, 50});
    return profile;
}

static struct profile *merge_all(struct profile *const *profiles)
{
    SCOPED(merge_guard) struct merge *merge = merge_create();
    for (; *profiles; profiles++)
        assert_true(merge_add(merge, *profiles, "test", NULL));
    return merge_finish(merge, NULL);
}

TEST(heap_snapshots_of_one_recording_give_the_latest_and_its_growth)
{
    SCOPED(profile_guard)
    struct profile *merged =
        merge_all((struct profile *[]){snapshot("a", 2, 200), snapshot("a", 3, 300),
                                       snapshot("a", 1, 100), snapshot("a", 3, 300), NULL});
    assert_int_equal(profile_total(merged, VALUE_INUSE_SPACE), 350);
    g_autoptr(GPtrArray) lines = timeline_split(merged);
    assert_int_equal(lines->len, 2);
    const GArray *leak = lines->pdata[1];
    assert_int_equal(leak->len, 3);
    for (uint32_t i = 0; i < leak->len; i++) {
        struct profile_point point = g_array_index(leak, struct profile_point, i);
        assert_string_equal(point.series, "main;leak");
        assert_int_equal(point.bytes, 100 * (i + 1));
    }
}

TEST(growth_is_named_after_the_caller_of_the_standard_library)
{
    struct profile *later = snapshot("a", 2, 0);
    sketch_sample(later,
                  "main|login|std::vector<int>::resize|std::allocator<int>::allocate|operator new",
                  (int64_t[]){1, 80, 1, 80});
    SCOPED(profile_guard) struct profile *merged =
        merge_all((struct profile *[]){snapshot("a", 1, 0), later, NULL});
    assert_string_equal(g_array_index(merged->timeline, struct profile_point, 1).series,
                        "main;login");
}

TEST(heap_recordings_add_up_by_their_latest_snapshots)
{
    SCOPED(profile_guard)
    struct profile *merged =
        merge_all((struct profile *[]){snapshot("a", 1, 100), snapshot("b", 1, 1000),
                                       snapshot("a", 2, 200), snapshot("", 1, 0), NULL});
    assert_int_equal(profile_total(merged, VALUE_INUSE_SPACE), 1350);
}

static const char *heap_verdict(int64_t sample_bytes, int64_t leaked_after)
{
    SCOPED(profile_guard) struct profile *before = snapshot("a", 1, 1000000);
    SCOPED(profile_guard) struct profile *after = snapshot("b", 1, leaked_after);
    before->period = after->period = sample_bytes;
    SCOPED(view_guard)
    struct view *view =
        compare_view((struct view_options){0}, sketch_measure(before), sketch_measure(after));
    g_autoptr(GArray) changes = compare_functions(view, COMPARE_AMOUNTS);
    assert_string_equal(view_frame_at(view, 0)->name, "leak");
    return compare_verdict(&g_array_index(changes, struct function_change, 0));
}

TEST(heap_noise_follows_the_bytes_between_samples)
{
    assert_string_equal(heap_verdict(1, 1000100), "grew");
    assert_string_equal(heap_verdict(1000, 1500000), "grew");
    assert_string_equal(heap_verdict(500000, 1500000), "noise");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unchanged_program_passes_99_times_in_100),
        cmocka_unit_test(a_regression_of_10_points_fails_90_times_in_100),
        cmocka_unit_test(noise_comes_from_the_samples_that_were_taken),
        cmocka_unit_test(heap_snapshots_of_one_recording_give_the_latest_and_its_growth),
        cmocka_unit_test(growth_is_named_after_the_caller_of_the_standard_library),
        cmocka_unit_test(heap_recordings_add_up_by_their_latest_snapshots),
        cmocka_unit_test(heap_noise_follows_the_bytes_between_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
