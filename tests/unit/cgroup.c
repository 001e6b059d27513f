#include "unit.h"

#include "base/clock.h"
#include "target/cgroup.h"

#include <ftw.h>
#include <stdio.h>

static char *top;

static int make_top(void **state G_GNUC_UNUSED)
{
    top = g_dir_make_tmp("sampler cgroup.XXXXXX", NULL);
    return !top;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static int remove_top(void **state G_GNUC_UNUSED)
{
    g_autofree char *owned = top;
    return nftw(owned, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(top, name, NULL), *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/** `mounts` has TOP for the folder of `put`. */
static struct cgroup *parse(const char *groups, const char *mounts)
{
    g_autoptr(GString) escaped = g_string_new(top), text = g_string_new(mounts);
    g_string_replace(escaped, " ", "\\040", 0);
    g_string_replace(text, "TOP", escaped->str, 0);
    return cgroup_parse(groups, text->str);
}

TEST(v2_takes_the_tightest_of_a_container_and_its_pod)
{
    put("pod/memory.max", "1000\n");
    put("pod/memory.current", "900\n");
    put("pod/memory.stat", "anon 700\ninactive_file 100\nactive_file 40\n");
    put("pod/cpu.max", "200000 100000\n");
    put("pod/app/memory.max", "max\n");
    put("pod/app/cpu.max", "50000 100000\n");
    put("pod/app/cpu.stat", "usage_usec 9\nnr_periods 40\nnr_throttled 10\nthrottled_usec 2000\n");
    SCOPED(cgroup_guard) struct cgroup *group =
        parse("0::/pod/app\n", "30 25 0:26 / TOP rw shared:4 - cgroup2 cgroup2 rw\n");
    assert_int_equal(cgroup_memory_room(group), 220);
    struct cgroup_throttling throttling;
    assert_true(cgroup_read_throttling(group, &throttling));
    assert_true(throttling.cpus == 0.5);
    assert_int_equal(throttling.periods, 40);
    assert_int_equal(throttling.throttled_periods, 10);
    assert_int_equal(throttling.throttled_time, 2 * MILLISECOND);
}

TEST(v1_is_found_where_docker_mounts_only_the_containers_own_group)
{
    put("memory/memory.limit_in_bytes", "5000\n");
    put("memory/memory.usage_in_bytes", "4000\n");
    put("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    put("cpu/cpu.cfs_quota_us", "150000\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpu.stat", "nr_periods 4\nnr_throttled 1\nthrottled_time 77\n");
    SCOPED(cgroup_guard) struct cgroup *group =
        parse("5:cpuset:/\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n0::/\n",
              "1 0 0:1 /docker/ab TOP/memory ro - cgroup cgroup rw,memory\n"
              "2 0 0:2 /docker/ab TOP/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
              "3 0 0:3 / TOP/cpuset ro - cgroup cgroup rw,cpuset\n"
              "4 0 0:4 / TOP/unified ro - cgroup2 cgroup2 rw\n");
    assert_int_equal(cgroup_memory_room(group), 1500);
    struct cgroup_throttling throttling;
    assert_true(cgroup_read_throttling(group, &throttling));
    assert_true(throttling.cpus == 1.5);
    assert_int_equal(throttling.throttled_time, 77);
}

TEST(a_group_outside_our_namespace_does_not_get_our_limits)
{
    put("memory.max", "1000\n");
    put("cpu.max", "1000 1000\n");
    SCOPED(cgroup_guard) struct cgroup *group =
        parse("0::/../other\n", "30 25 0:26 / TOP rw - cgroup2 cgroup2 rw\n");
    struct cgroup_throttling throttling;
    assert_int_equal(cgroup_memory_room(group), INT64_MAX);
    assert_false(cgroup_read_throttling(group, &throttling));
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_top, remove_top)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(v2_takes_the_tightest_of_a_container_and_its_pod),
        IN_A_FOLDER(v1_is_found_where_docker_mounts_only_the_containers_own_group),
        IN_A_FOLDER(a_group_outside_our_namespace_does_not_get_our_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
