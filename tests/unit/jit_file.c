#include "unit.h"

#include "base/clock.h"
#include "base/warning.h"
#include "code/jit_file.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/** A file that a test writes as a runtime would, and its reader. */
struct followed {
    int fd;
    struct jit_file *file;
};

static struct followed follow(const struct jit_format *format)
{
    int fd = memfd_create("jit", 0);
    return (struct followed){fd, jit_file_open(fd, "test", format, clock_now() - 60 * SECOND)};
}

static void unfollow(struct followed *followed)
{
    jit_file_close(followed->file);
}

static enum jit_change append(struct followed *followed, const void *bytes, size_t size)
{
    int64_t before = clock_now();
    assert_int_equal(write(followed->fd, bytes, size), size);
    return jit_file_update(followed->file, before);
}

static enum jit_change append_text(struct followed *followed, const char *text)
{
    return append(followed, text, strlen(text));
}

/** Appends in pieces that end anywhere. */
static void append_in_pieces(struct followed *followed, const GString *bytes, GRand *random)
{
    for (size_t at = 0, size; at < bytes->len; at += size) {
        size = (size_t)g_rand_int_range(random, 1, 200);
        size = MIN(size, bytes->len - at);
        assert_int_equal(append(followed, bytes->str + at, size), JIT_GREW);
    }
}

static void assert_named_at(struct followed *followed, uint64_t address, int64_t time,
                            const char *expected)
{
    struct code_range range;
    g_autofree char *name = jit_file_at(followed->file, address, time, &range)
                                ? jit_file_name(followed->file, &range)
                                : NULL;
    assert_string_equal(name ? name : "(none)", expected ? expected : "(none)");
}

static void assert_named(struct followed *followed, uint64_t address, const char *expected)
{
    assert_named_at(followed, address, NEVER, expected);
}

static void assert_warned(const char *part)
{
    g_autofree char *warning = warning_take();
    assert_non_null(warning);
    assert_non_null(strstr(warning, part));
}

static char *random_name(GRand *random, int number)
{
    static const char *const oddities[] = {"",           " with spaces", ";semi",
                                           "\nraw line", "\xff\x1b[0m",  "\t1 2"};
    return g_strdup_printf("f%d%s", number,
                           oddities[g_rand_int_range(random, 0, G_N_ELEMENTS(oddities))]);
}

TEST(a_perf_map_reads_the_same_in_any_spelling_order_and_pieces)
{
    for (uint32_t seed = 0; seed < 30; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new(seed % 2 ? "\xef\xbb\xbf" : "");
        char *names[64] = {0};
        for (int line = 0; line < 100; line++) {
            int slot = g_rand_int_range(random, 0, G_N_ELEMENTS(names));
            g_free(names[slot]);
            names[slot] = random_name(random, line);
            g_string_append_printf(
                text, "%s%0*" PRIx64 "%s%s%X %s%s", g_rand_boolean(random) ? "0x" : "",
                g_rand_boolean(random) ? 16 : 1, UINT64_C(0x7f0000000000) + 256 * (uint64_t)slot,
                g_rand_boolean(random) ? " " : " \t", g_rand_boolean(random) ? "0x" : "", 0xab,
                names[slot], g_rand_boolean(random) ? "\n" : "\r\n");
        }
        SCOPED(unfollow) struct followed map = follow(&perf_map_format);
        append_in_pieces(&map, text, random);
        for (uint64_t slot = 0; slot < G_N_ELEMENTS(names); slot++) {
            assert_named(&map, 0x7f0000000000 + 256 * slot + 0xaa, names[slot]);
            assert_named(&map, 0x7f0000000000 + 256 * slot + 0xab, NULL);
            g_free(names[slot]);
        }
    }
}

TEST(a_half_written_line_waits_for_its_end)
{
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    append_text(&map, "1000 10 whole\n2000 10 ha");
    assert_named(&map, 0x1000, "whole");
    assert_named(&map, 0x2000, NULL);
    append_text(&map, "lf\n");
    assert_named(&map, 0x2000, "half");
    assert_int_equal(jit_file_update(map.file, clock_now()), JIT_UNCHANGED);
}

TEST(a_stub_inside_a_block_leaves_the_rest_of_it_named)
{
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    append_text(&map, "1000 1000 block\n1000 10 first\n1800 10 second\n");
    assert_named(&map, 0x1000, "first");
    assert_named(&map, 0x1010, "block");
    assert_named(&map, 0x1808, "second");
    assert_named(&map, 0x1fff, "block");
}

TEST(a_rewritten_map_forgets_the_old_one)
{
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    append_text(&map, "1000 10 old\n2000 10 gone\n");
    assert_int_equal(ftruncate(map.fd, 0) | lseek(map.fd, 0, SEEK_SET), 0);
    assert_int_equal(write(map.fd, "3000 10 a\n", 10), 10);
    assert_named(&map, 0x1000, NULL); // Not `a`, although the reader has not looked yet.
    assert_int_equal(append_text(&map, "1000 10 new and longer\n"), JIT_REWRITTEN);
    assert_named(&map, 0x1000, "new and longer");
    assert_named(&map, 0x2000, NULL);
    assert_named(&map, 0x3000, "a");
}

TEST(an_append_that_is_under_way_is_no_rewrite)
{
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    append_text(&map, "1000 10 old\n");
    struct timespec just_now = clock_timespec(clock_read(CLOCK_REALTIME) + 1);
    assert_int_equal(futimens(map.fd, (struct timespec[]){just_now, just_now}), 0);
    assert_int_equal(jit_file_update(map.file, clock_now()), JIT_UNCHANGED);
    assert_int_equal(append_text(&map, "2000 10 new\n"), JIT_GREW);

    struct timespec earlier = clock_timespec(clock_read(CLOCK_REALTIME) - 2 * SECOND);
    assert_int_equal(futimens(map.fd, (struct timespec[]){earlier, earlier}), 0);
    assert_int_equal(jit_file_update(map.file, clock_now()), JIT_REWRITTEN);
}

TEST(what_an_earlier_process_left_stays_ignored_when_this_one_appends)
{
    int fd = memfd_create("jit", 0);
    assert_int_equal(write(fd, "1000 10 stale\n", 14), 14);
    struct timespec long_ago[2] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    assert_int_equal(futimens(fd, long_ago), 0);
    SCOPED(unfollow) struct followed map = {
        fd, jit_file_open(fd, "test", &perf_map_format, clock_now())};
    assert_warned("an earlier one left it");
    append_text(&map, "2000 10 fresh\n");
    assert_named(&map, 0x1000, NULL);
    assert_named(&map, 0x2000, "fresh");
}

TEST(the_limits_cost_only_what_passes_them)
{
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    g_autofree char *huge = g_strnfill(300000, 'x'), *cut = g_strnfill(JIT_MAX_NAME, 'x');
    g_autofree char *text =
        g_strdup_printf("1000 10 %.9000s\n2000 10 %s\n3000 10 after\n", huge, huge);
    append_text(&map, text);
    assert_warned("256 KiB");
    assert_named(&map, 0x1000, cut);
    assert_named(&map, 0x3000, "after");
    assert_int_equal(ftruncate(map.fd, INT64_C(5) << 30), 0);
    jit_file_update(map.file, clock_now());
    assert_warned("4 GiB");
    assert_named(&map, 0x3000, "after");
}

static void put_record(GString *dump, uint32_t type, int64_t time, const uint64_t *words,
                       size_t word_count, const char *name, size_t padding)
{
    size_t tail = (name ? strlen(name) + 1 : 0) + padding;
    uint32_t header[2] = {type, (uint32_t)(16 + 8 * word_count + tail)};
    g_string_append_len(dump, (const char *)header, sizeof header);
    g_string_append_len(dump, (const char *)&time, sizeof time);
    g_string_append_len(dump, (const char *)words, (gssize)(8 * word_count));
    if (name)
        g_string_append_len(dump, name, (gssize)strlen(name) + 1);
    while (padding--)
        g_string_append_c(dump, 'p');
}

static void put_load(GString *dump, int64_t time, uint64_t start, uint64_t size, const char *name)
{
    put_record(dump, 0, time, (uint64_t[]){0, start, start, size, 0}, 5, name, size);
}

static GString *dump_create(void)
{
    uint32_t header[10] = {0x4a695444, 1, sizeof header};
    return g_string_new_len((const char *)header, sizeof header);
}

TEST(a_jitdump_gives_the_name_that_held_at_each_time)
{
    for (uint32_t seed = 0; seed < 30; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) bytes = dump_create();
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        int64_t first = clock_now() - MILLISECOND;
        for (int load = 0; load < 40; load++) {
            g_ptr_array_add(names, random_name(random, load));
            put_record(bytes, 2 + g_rand_int(random) % 3, first, (uint64_t[]){0}, 1, NULL,
                       g_rand_int(random) % 300);
            put_load(bytes, first + load * 10, 0x1000 * (1 + (uint64_t)load % 4),
                     1 + g_rand_int(random) % 99, names->pdata[load]);
        }
        SCOPED(unfollow) struct followed dump = follow(&jitdump_format);
        append_in_pieces(&dump, bytes, random);
        for (int load = 0; load < 40; load++)
            assert_named_at(&dump, 0x1000 * (1 + (uint64_t)load % 4), first + load * 10 + 39,
                            names->pdata[load]);
    }
}

TEST(cycle_counts_are_not_taken_for_nanoseconds)
{
    g_autoptr(GString) bytes = dump_create();
    bytes->str[32] = 1; // JITDUMP_FLAGS_ARCH_TIMESTAMP
    int64_t now = clock_now();
    put_load(bytes, now - 2 * SECOND, 0x1000, 16, "first");
    put_load(bytes, now - SECOND, 0x1000, 16, "second");
    SCOPED(unfollow) struct followed dump = follow(&jitdump_format);
    append(&dump, bytes->str, bytes->len);
    struct code_range range;
    assert_true(jit_file_at(dump.file, 0x1000, NEVER, &range));
    assert_true(range.since > now - SECOND / 2);
}

TEST(moved_code_keeps_its_name)
{
    g_autoptr(GString) bytes = dump_create();
    put_load(bytes, 0, 0x1000, 16, "mover");
    put_record(bytes, 1, 0, (uint64_t[]){0, 0x2000, 0x1000, 0x2000, 16, 0}, 6, NULL, 0);
    put_record(bytes, 1, 0, (uint64_t[]){0, 0x3000, 0x2000, 0x3000, 16, 0}, 6, NULL, 0);
    put_load(bytes, 0, 0x1000, 16, "successor");
    SCOPED(unfollow) struct followed dump = follow(&jitdump_format);
    append(&dump, bytes->str, bytes->len);
    assert_named(&dump, 0x3008, "mover");
    assert_named(&dump, 0x1008, "successor");
}

TEST(a_load_is_named_before_its_code_is_written_and_damage_is_reported)
{
    g_autoptr(GString) bytes = dump_create();
    put_load(bytes, 0, 0x1000, 100, "early");
    SCOPED(unfollow) struct followed dump = follow(&jitdump_format);
    append(&dump, bytes->str, bytes->len - 90);
    assert_named(&dump, 0x1000, "early");
    append(&dump, (char[90 + 16]){0}, 90 + 16);
    assert_warned("is damaged");
    assert_named(&dump, 0x1000, "early");
}

TEST(code_that_is_never_executable_is_forgotten_once_no_sample_can_need_it)
{
    g_autoptr(GString) lines = g_string_new("1000 10 stays\n");
    for (int index = 0; index < 40000; index++)
        g_string_append_printf(lines, "%x 10 goes\n", 0x100000 + 16 * index);
    SCOPED(unfollow) struct followed map = follow(&perf_map_format);
    append_text(&map, lines->str);
    SCOPED(maps_guard) struct maps *maps =
        maps_parse(g_strdup("1000-2000 rw-p 0 00:00 0\n100000-200000 rw-p 0 00:00 0\n"));
    SCOPED(maps_guard) struct maps *between_writes =
        maps_parse(g_strdup("1000-2000 r-xp 0 00:00 0\n"));
    jit_file_sweep(map.file, maps, SECOND);
    append_text(&map, "5000 10 newer than the mappings\n");
    jit_file_sweep(map.file, between_writes, 2 * SECOND);
    jit_file_sweep(map.file, maps, 3 * SECOND);
    assert_named(&map, 0x100100, "goes");
    jit_file_sweep(map.file, maps, 4 * SECOND);
    assert_named(&map, 0x100100, NULL);
    assert_named(&map, 0x1008, "stays");
    assert_named(&map, 0x5008, "newer than the mappings");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_map_reads_the_same_in_any_spelling_order_and_pieces),
        cmocka_unit_test(a_half_written_line_waits_for_its_end),
        cmocka_unit_test(a_stub_inside_a_block_leaves_the_rest_of_it_named),
        cmocka_unit_test(a_rewritten_map_forgets_the_old_one),
        cmocka_unit_test(an_append_that_is_under_way_is_no_rewrite),
        cmocka_unit_test(what_an_earlier_process_left_stays_ignored_when_this_one_appends),
        cmocka_unit_test(the_limits_cost_only_what_passes_them),
        cmocka_unit_test(a_jitdump_gives_the_name_that_held_at_each_time),
        cmocka_unit_test(cycle_counts_are_not_taken_for_nanoseconds),
        cmocka_unit_test(code_that_is_never_executable_is_forgotten_once_no_sample_can_need_it),
        cmocka_unit_test(moved_code_keeps_its_name),
        cmocka_unit_test(a_load_is_named_before_its_code_is_written_and_damage_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
