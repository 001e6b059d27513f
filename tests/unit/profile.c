#include "unit.h"

#include "profile/import.h"

enum {
    STACK_COUNT = 20000
};

static uint32_t add_code(struct profile *profile, const char *path, uint64_t address)
{
    struct profile_location location = {
        .mapping = profile_add_mapping(profile, &(struct profile_mapping){.path = path}),
        .address = address};
    return profile_add_location(profile, &location);
}

// Spells `number` in base 7, so that different numbers give different stacks.
static uint32_t add_numbered_stack(struct profile *profile, uint32_t number)
{
    uint32_t locations[16], depth = 0;
    for (; number > 0; number /= 7)
        locations[depth++] = add_code(profile, "app", number % 7);
    return profile_add_stack(profile, locations, depth);
}

TEST(equal_entries_share_an_id_and_others_do_not)
{
    SCOPED(profile_guard) struct profile *profile = profile_create(PROFILE_CPU);
    for (int round = 0; round < 2; round++) {
        for (uint32_t number = 0; number < STACK_COUNT; number++)
            assert_int_equal(add_numbered_stack(profile, number), number);
    }
    assert_int_equal(profile->locations->len, 7);
    assert_ptr_equal(profile_intern(profile, "cpu"), profile->value_type[VALUE_TIME].name);
}

TEST(the_order_of_labels_does_not_matter)
{
    SCOPED(profile_guard) struct profile *profile = profile_create(PROFILE_WALL);
    struct profile_label labels[] = {{"pid", "1"}, {"thread", "io"}, {"pid", "1"}};
    uint32_t id = profile_add_labels(profile, labels, 2);
    assert_int_equal(profile_add_labels(profile, labels + 1, 2), id);
    assert_string_equal(profile_label_value(profile, id, "thread"), "io");
    assert_null(profile_label_value(profile, id, "state"));
}

TEST(importing_adds_up_samples_and_keeps_the_main_program_first)
{
    SCOPED(profile_guard) struct profile *from = profile_create(PROFILE_CPU);
    add_code(from, "main", 1);
    uint32_t library = add_code(from, "libc", 2);
    profile_add_sample(from, profile_add_stack(from, &library, 1),
                       profile_add_labels(from, NULL, 0), (int64_t[]){1, 10});

    SCOPED(profile_guard) struct profile *into = profile_create_like(from);
    profile_import_samples(into, from);
    profile_import_samples(into, from);
    assert_int_equal(into->samples->len, 1);
    assert_int_equal(profile_total(into, VALUE_TIME), 20);
    assert_string_equal(profile_mapping_at(into, 0)->path, "main");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_entries_share_an_id_and_others_do_not),
        cmocka_unit_test(the_order_of_labels_does_not_matter),
        cmocka_unit_test(importing_adds_up_samples_and_keeps_the_main_program_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
