#include "unit.h"

#include "code/range_index.h"

/** What the index promises, by looking at every range. They are in order of time. */
static const struct code_range *expected_at(const GArray *all, uint64_t address, int64_t time)
{
    const struct code_range *best = NULL;
    for (unsigned index = 0; index < all->len; index++) {
        const struct code_range *range = &g_array_index(all, struct code_range, index);
        if (address - range->start < range->size && (!best || range->since <= time))
            best = range;
    }
    return best;
}

static void check_against_model(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct code_range));
    struct range_index *index = range_index_create();
    uint64_t base = (uint64_t)g_rand_int(random) << 16;
    for (int64_t round = 0; round < 30; round++) {
        struct code_range batch[40];
        size_t count = (size_t)g_rand_int_range(random, 0, G_N_ELEMENTS(batch));
        for (size_t each = 0; each < count; each++) {
            batch[each] = (struct code_range){
                base + (uint64_t)g_rand_int_range(random, 0, 4000), all->len,
                round * 100 + (int64_t)each,
                (uint32_t)g_rand_int_range(random, 1, g_rand_int(random) % 20 ? 30 : 2000)};
            g_array_append_val(all, batch[each]);
        }
        int64_t horizon = round * 100 - 150;
        range_index_add(index, batch, count, horizon);
        for (int probe = 0; probe < 50; probe++) {
            uint64_t address = base + (uint64_t)g_rand_int_range(random, 0, 4200);
            int64_t time = horizon + g_rand_int_range(random, 0, 300);
            const struct code_range *expected = expected_at(all, address, time);
            struct code_range found;
            assert_int_equal(range_index_at(index, address, time, &found), expected != NULL);
            if (expected)
                assert_int_equal(found.record, expected->record);
        }
    }
    range_index_destroy(index);
}

TEST(it_agrees_with_a_search_of_every_range)
{
    for (uint32_t seed = 0; seed < 40; seed++)
        check_against_model(seed);
}

TEST(reusing_addresses_does_not_grow_it)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct range_index *index = range_index_create();
    uint64_t record = 0;
    size_t peak[2] = {0};
    for (int64_t round = 0; round < 5000; round++) {
        struct code_range batch[100];
        for (size_t each = 0; each < G_N_ELEMENTS(batch); each++)
            batch[each] =
                (struct code_range){64 * (uint64_t)g_rand_int_range(random, 0, 500), record++,
                                    round, (uint32_t)g_rand_int_range(random, 1, 400)};
        range_index_add(index, batch, G_N_ELEMENTS(batch), round - 5);
        peak[round >= 500] = MAX(peak[round >= 500], range_index_size(index));
    }
    assert_in_range(peak[1], 1, peak[0] * 5 / 4);
    range_index_destroy(index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_search_of_every_range),
        cmocka_unit_test(reusing_addresses_does_not_grow_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
