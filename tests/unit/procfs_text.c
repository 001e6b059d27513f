/* A process chooses its own name and the paths that it maps. */
#include "unit.h"

#include "target/maps.h"
#include "target/procfs.h"

#include <inttypes.h>

static char *random_text(GRand *random, const char *alphabet, int most)
{
    size_t length = (size_t)g_rand_int_range(random, 0, most + 1);
    char *text = g_malloc0(length + 1);
    for (size_t index = 0; index < length; index++)
        text[index] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
    return text;
}

TEST(stat_reads_the_same_under_any_name)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autofree char *name = random_text(random, "() \nRZ1-\xff", TASK_NAME_SIZE - 1);
        g_autofree char *text = g_strdup_printf(
            "7 (%s) S %d 7 7 0 -1 0 0 0 0 0 1 1 0 0 20 0 3 0 99 4096 5 0\n", name, round);
        struct task_stat stat;
        assert_true(procfs_parse_stat(text, &stat));
        assert_string_equal(stat.name.text, name);
        assert_int_equal(stat.state, 'S');
        assert_int_equal(stat.parent, round);
        assert_int_equal(stat.threads, 3);
    }
}

TEST(maps_reads_the_same_under_any_path)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint64_t round = 1; round < 2000; round++) {
        g_autofree char *name = random_text(random, "() -:/0a\t\xff", 40);
        bool deleted = g_rand_boolean(random);
        SCOPED(maps_guard) struct maps *maps = maps_parse(
            g_strdup_printf("%" PRIx64 "000-%" PRIx64 "000 r-xp 00002000 fe:01 42    /%s%s\n",
                            round, round + 1, name, deleted ? " (deleted)" : ""));
        const struct mapping *mapping = maps_find(maps, round << 12);
        assert_non_null(mapping);
        assert_string_equal(mapping->path + 1, name);
        assert_int_equal(mapping->deleted, deleted);
        assert_int_equal(mapping->file_offset, 0x2000);
        assert_null(maps_find(maps, (round + 1) << 12));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_reads_the_same_under_any_name),
        cmocka_unit_test(maps_reads_the_same_under_any_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
