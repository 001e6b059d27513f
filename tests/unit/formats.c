#include "unit.h"

#include "formats/gzip.h"
#include "formats/pprof.h"
#include "sketch.h"

enum {
    PERIOD = 1000
};

static struct profile *create_timed(void)
{
    struct profile *profile = profile_create(PROFILE_CPU);
    profile->period = PERIOD;
    return profile;
}

static int64_t total_of(const struct profile *profile, const char *name)
{
    struct measure measure = sketch_measure(profile);
    SCOPED(view_guard) struct view *view = view_create(&(struct view_options){0}, &measure, 1);
    g_autoptr(GArray) costs = functions_tally(view, 0, ALL_THREADS);
    for (uint32_t frame = 0; frame < costs->len; frame++) {
        if (g_str_equal(view_frame_at(view, frame)->name, name))
            return g_array_index(costs, struct function_cost, frame).total.amount;
    }
    return 0;
}

TEST(rounding_keeps_the_shares_of_many_small_stacks)
{
    for (int64_t light = 100; light < PERIOD; light += 100) {
        SCOPED(profile_guard) struct profile *profile = create_timed();
        for (int caller = 0; caller < 1000; caller++) {
            g_autofree char *a =
                g_strdup_printf("%s|%d|a", caller < 300 ? "early" : "late", caller);
            g_autofree char *b =
                g_strdup_printf("%s|%d|b", caller < 300 ? "early" : "late", caller);
            sketch_sample(profile, a, (int64_t[]){1, light});
            sketch_sample(profile, b, (int64_t[]){1, PERIOD - light});
        }
        SCOPED(profile_guard) struct profile *folded = sketch_reread(profile, "folded");
        assert_int_equal(profile_total(folded, 0), 1000);
        assert_in_range(total_of(folded, "early"), 299, 301);
        assert_in_range(total_of(folded, "a"), light - 2, light + 2);
    }
}

static char *random_stack(GRand *random)
{
    static const char *const pieces[] = {"a", "b", "|",  "|",  ";",  " ",    "1",      ".",
                                         "#", "!", "\t", "\n", "\r", "\xff", "\u00e9", "\ufeff"};
    GString *stack = g_string_new(NULL);
    for (int count = g_rand_int_range(random, 0, 7); count > 0; count--)
        g_string_append(stack, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(stack, false);
}

static struct profile *random_profile(GRand *random, int stack_count)
{
    struct profile *profile = create_timed();
    for (int i = 0; i < stack_count; i++) {
        g_autofree char *stack = random_stack(random);
        sketch_sample(profile, stack, (int64_t[]){1, PERIOD});
    }
    return profile;
}

TEST(any_names_give_sorted_lines_that_read_back_the_same)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    SCOPED(profile_guard) struct profile *profile = random_profile(random, 20000);
    g_autoptr(GBytes) text = sketch_write(profile, "folded");
    g_auto(GStrv) lines = g_strsplit(g_bytes_get_data(text, NULL), "\n", -1);
    g_autoptr(GRegex) two_counts = g_regex_new("\\s\\d+(\\.\\d*)?$", 0, 0, NULL);
    for (char **line = lines; **line; line++) {
        assert_true(g_utf8_validate(*line, -1, NULL));
        *strrchr(*line, ' ') = '\0';
        assert_false(g_regex_match(two_counts, *line, 0, NULL));
        assert_true(line == lines || strcmp(line[-1], *line) < 0);
    }
    SCOPED(profile_guard) struct profile *read = sketch_reread(profile, "folded");
    assert_int_equal(profile_total(read, 0), 20000);
    SCOPED(profile_guard) struct profile *converted = sketch_reread(read, "pprof");
    g_autoptr(GBytes) again = sketch_write(converted, "folded");
    assert_true(g_bytes_equal(text, again));
}

TEST(pprof_keeps_what_describes_a_profile)
{
    SCOPED(profile_guard) struct profile *profile = profile_create(PROFILE_HEAP);
    profile->recording_id = profile_intern(profile, "abc");
    profile->spans_processes = true;
    profile->start_time = 5;
    profile->duration = 7;
    profile_add_comment(profile, "a line");
    profile_add_point(profile, (struct profile_point){"in use", 3, 4096});
    sketch_sample(profile, "main", (int64_t[]){1, 2, -3, 4});

    SCOPED(profile_guard) struct profile *read = sketch_reread(profile, "pprof");
    assert_int_equal(read->kind, PROFILE_HEAP);
    assert_int_equal(read->default_value, VALUE_INUSE_SPACE);
    assert_string_equal(read->recording_id, "abc");
    assert_true(read->spans_processes && read->start_time == 5 && read->duration == 7);
    assert_int_equal(read->comments->len, 1);
    struct profile_point point = g_array_index(read->timeline, struct profile_point, 0);
    assert_true(g_str_equal(point.series, "in use") && point.time == 3 && point.bytes == 4096);
    assert_int_equal(profile_total(read, VALUE_INUSE_OBJECTS), -3);
}

TEST(pprof_keeps_each_stacks_noise_and_an_instants_start)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    SCOPED(profile_guard) struct profile *profile = profile_create(PROFILE_HEAP);
    profile->start_time = 5;
    profile->duration = 7;
    uint32_t stack = profile_add_stack(profile, (uint32_t[]){profile_add_mark(profile, "main")}, 1);
    for (int index = 0; index < 500; index++) {
        g_autofree char *thread = g_strdup_printf("%d", index);
        g_autofree char *one_in = g_strdup_printf("%d", g_rand_int_range(random, 2, 1 << 20));
        struct profile_label labels[] = {{LABEL_THREAD, thread}, {LABEL_ONE_IN, one_in}};
        profile_add_sample(profile, stack,
                           profile_add_labels(profile, labels, g_rand_boolean(random) ? 2 : 1),
                           (int64_t[]){1, 2, 3, 4});
    }
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    pprof_write_instant(profile, stream);
    fclose(stream);

    SCOPED(profile_guard) struct profile *read =
        read_profile(g_bytes_new_take(bytes, size), "test", NULL);
    assert_true(read->start_time == 5 && read->duration == 7 && read->comments->len == 0);
    assert_int_equal(read->samples->len, profile->samples->len);
    for (uint32_t id = 0; id < read->samples->len; id++)
        assert_int_equal(
            0,
            g_strcmp0(profile_label_value(read, profile_sample_at(read, id)->labels, LABEL_ONE_IN),
                      profile_label_value(profile, profile_sample_at(profile, id)->labels,
                                          LABEL_ONE_IN)));
}

TEST(a_damaged_pprof_file_is_refused_or_can_be_shown)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    SCOPED(profile_guard) struct profile *profile = random_profile(random, 10);
    g_autoptr(GBytes) compressed = sketch_write(profile, "pprof");
    g_autoptr(GBytes) whole = gzip_inflate(compressed, "test", NULL);
    int refused = 0, size = (int)g_bytes_get_size(whole);
    for (int round = 0; round < 2000; round++) {
        uint8_t *bytes = g_memdup2(g_bytes_get_data(whole, NULL), (size_t)size);
        bytes[g_rand_int_range(random, 0, size)] = (uint8_t)g_rand_int(random);
        struct error err = {0};
        SCOPED(profile_guard) struct profile *read =
            pprof_read(g_bytes_new_take(bytes, (size_t)size), "test", &err);
        assert_true(read || *err.cause);
        if (read)
            g_bytes_unref(sketch_write(read, round % 2 ? "svg" : "text"));
        refused += !read;
    }
    assert_in_range(refused, 500, 1900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_keeps_the_shares_of_many_small_stacks),
        cmocka_unit_test(any_names_give_sorted_lines_that_read_back_the_same),
        cmocka_unit_test(pprof_keeps_what_describes_a_profile),
        cmocka_unit_test(pprof_keeps_each_stacks_noise_and_an_instants_start),
        cmocka_unit_test(a_damaged_pprof_file_is_refused_or_can_be_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
