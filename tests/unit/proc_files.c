/* A process chooses its own name and the paths that it maps. */
#include "unit.h"

#include "base/clock.h"
#include "target/maps.h"
#include "target/procfs.h"

#include <inttypes.h>
#include <sys/personality.h>
#include <sys/sysmacros.h>

enum {
    ROUNDS = 2000
};

static char *random_text(GRand *random, int longest, const char *alphabet)
{
    int length = g_rand_int_range(random, 0, longest + 1);
    char *text = g_malloc0((size_t)length + 1);
    for (int index = 0; index < length; index++)
        text[index] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
    return text;
}

TEST(stat_keeps_its_fields_whatever_the_name)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *name = random_text(random, TASK_NAME_SIZE - 1, "() \nRSZ019-\xff");
        int parent = g_rand_int_range(random, 0, 1 << 22),
            ticks = g_rand_int_range(random, 0, 1 << 30);
        char letter = "DS"[round % 2];
        g_autofree char *text = g_strdup_printf("7 (%s) %c %d 7 7 0 -1 4194368 1 2 3 4 %d 1 2 3 "
                                                "-100 -20 9 0 55 1024 3 18446744073709551615 "
                                                "1 2 3 0 0 0 0 0 0 0 0 0 17 5 0\n",
                                                name, letter, parent, ticks);
        struct task_stat stat;
        assert_true(procfs_parse_stat(text, &stat));
        assert_string_equal(stat.name.text, name);
        assert_int_equal(stat.state, letter);
        assert_int_equal(stat.parent, parent);
        assert_int_equal(stat.cpu_time, (ticks + 1) * 10 * MILLISECOND);
        assert_int_equal(stat.children_cpu_time, 50 * MILLISECOND);
        assert_int_equal(stat.kernel_time, 10 * MILLISECOND);
        assert_int_equal(stat.threads, 9);
        assert_int_equal(stat.processor, 5);
        assert_true(stat.forked_without_exec && !stat.is_kernel_thread && !stat.is_exiting);

        text[g_rand_int_range(random, 0, (int)strlen(text) - 4)] = '\0';
        assert_false(procfs_parse_stat(text, &stat));
    }
}

TEST(sched_reads_the_same_under_any_name)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *noise = random_text(random, 15, "\n: .1s");
        const char *name = round % 3 ? noise : round % 2 ? "\nnr_switches   " : "\nse.exec_start ";
        int milliseconds = g_rand_int_range(random, 0, INT_MAX);
        g_autofree char *text =
            g_strdup_printf("%s (7, #threads: 1)\n---\n%-45s:%14d.%06d\n%-45s:%21d\n", name,
                            "se.exec_start", milliseconds, round, "nr_switches", round);
        struct task_sched sched;
        assert_true(procfs_parse_sched(text, &sched));
        assert_int_equal(sched.last_ran, milliseconds * MILLISECOND + round);
        assert_int_equal(sched.switches, round);

        text[g_rand_int_range(random, 0, (int)strlen(text))] = '\0';
        assert_false(procfs_parse_sched(text, &sched));
    }
}

TEST(an_old_kernels_vcpu_is_not_taken_for_a_kernel_worker)
{
    const char *text = "7 (vcpu) R 1 7 7 0 -1 16 0 0 0 0 1 1 0 0 20 0 3 0 99 4096 5 0 "
                       "0 0 0 0 0 0 0 0 0 0 0 0 17 1\n";
    struct task_stat now, then;
    assert_true(procfs_parse_stat(text, &now));
    int usual = personality(UNAME26);
    assert_true(procfs_parse_stat(text, &then));
    personality((unsigned)usual);
    assert_true(now.is_kernel_worker && !then.is_kernel_worker);
}

TEST(maps_reads_the_same_under_any_path)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint64_t round = 1; round < ROUNDS; round++) {
        g_autofree char *name = random_text(random, 40, "() -:/0a\t\xff");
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

TEST(maps_find_every_mapping_and_no_gap)
{
    enum {
        COUNT = 300,
        PAGE = 4096
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    GString *text = g_string_new(NULL);
    for (uint64_t index = 0; index < COUNT; index++) {
        g_autofree char *name = random_text(random, 12, "ab /:-");
        g_ptr_array_add(paths, index % 5 ? g_strconcat("/", name, NULL) : g_strdup(""));
        g_string_append_printf(
            text, "%" PRIx64 "-%" PRIx64 " r%cxp %08" PRIx64 " fe:1a %" PRIu64 "    %s%s\n",
            (3 * index + 1) * PAGE, (3 * index + 3) * PAGE, "-w"[index % 2], index * PAGE, index,
            (char *)paths -> pdata[index], index % 5 == 1 ? " (deleted)" : "");
    }
    SCOPED(maps_guard) struct maps *maps = maps_parse(g_string_free(text, false));
    for (uint64_t index = 0; index < COUNT; index++) {
        const struct mapping *mapping = maps_find(
            maps, (3 * index + 1) * PAGE + (uint64_t)g_rand_int_range(random, 0, 2 * PAGE));
        assert_non_null(mapping);
        assert_string_equal(mapping->path, paths->pdata[index]);
        assert_int_equal(mapping->inode, index);
        assert_int_equal(mapping->file_offset, index * PAGE);
        assert_int_equal(mapping->device, makedev(0xfe, 0x1a));
        assert_int_equal(mapping->writable, index % 2);
        assert_int_equal(mapping->deleted, index % 5 == 1);
        assert_null(maps_find(maps, mapping->end));
        assert_null(maps_find(maps, mapping->start - 1));
    }
}

TEST(a_stack_is_a_mapping_above_a_small_guard)
{
    SCOPED(maps_guard) struct maps *maps =
        maps_parse(g_strdup("1000-2000 ---p 0 00:00 0\n"
                            "2000-9000 rw-p 0 00:00 0\n"
                            "9000-4000000 ---p 0 00:00 0\n"
                            "4000000-5000000 rw-p 0 00:00 0\n"
                            "7000000-7001000 rw-p 0 00:00 0 [stack]\n"));
    assert_int_equal(maps_find_stack(maps, 0x3000)->end, 0x9000);
    assert_null(maps_find_stack(maps, 0x4001000));
    assert_int_equal(maps_find_stack(maps, 0x6fff000)->end, 0x7001000);
}

TEST(filters_that_cannot_be_counted_are_more_than_any)
{
    assert_int_equal(procfs_count_filters("Name:\tSeccomp: 2\n"), 0);
    assert_int_equal(procfs_count_filters("Seccomp:\t0\nSeccomp_filters:\t0\n"), 0);
    assert_int_equal(procfs_count_filters("Seccomp:\t2\nSeccomp_filters:\t3\n"), 3);
    assert_int_equal(procfs_count_filters("Seccomp:\t1\nSeccomp_filters:\t0\n"), UNCOUNTED_FILTERS);
    assert_int_equal(procfs_count_filters("Seccomp:\t2\n"), UNCOUNTED_FILTERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stat_keeps_its_fields_whatever_the_name),
        cmocka_unit_test(sched_reads_the_same_under_any_name),
        cmocka_unit_test(an_old_kernels_vcpu_is_not_taken_for_a_kernel_worker),
        cmocka_unit_test(filters_that_cannot_be_counted_are_more_than_any),
        cmocka_unit_test(maps_reads_the_same_under_any_path),
        cmocka_unit_test(maps_find_every_mapping_and_no_gap),
        cmocka_unit_test(a_stack_is_a_mapping_above_a_small_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
