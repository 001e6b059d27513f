#include "read_target.h"

#include "../name_all_code.h"
#include "base/warning.h"
#include "code/elf_view.h"
#include "code/file_view.h"

/** Names a copy of `file` in which some bytes of `part` are random. NULL if it is no longer ELF. */
static struct profile *name_damaged(struct span file, struct span part, unsigned damage,
                                    GRand *random)
{
    uint8_t *copy = memcpy(file_view_allocate(file.size), file.bytes, file.size);
    while (damage--)
        copy[part.bytes - file.bytes + g_rand_int_range(random, 0, (int)part.size)] =
            (uint8_t)g_rand_int(random);
    SCOPED(image_guard) struct image *image = image_from_bytes(copy, file.size, "/damaged", NULL);
    return image ? name_all_code(image, 100) : NULL;
}

static bool has_function(const struct profile *profile, const char *name)
{
    for (uint32_t id = 0; id < profile->functions->len; id++)
        if (strcmp(profile_function_at(profile, id)->name, name) == 0)
            return true;
    return false;
}

static void damage_repeatedly(struct span file, struct span part, bool keeps_symbols, GRand *random)
{
    for (unsigned round = 0; part.size && round < 30; round++) {
        SCOPED(profile_guard) struct profile *profile = name_damaged(file, part, 1 + round, random);
        for (uint32_t id = 0; profile && id < profile->locations->len; id++)
            assert_int_not_equal(profile_location_at(profile, id)->line_count, 0);
        assert_true(!keeps_symbols || has_function(profile, "outer"));
    }
}

TEST(damage_anywhere_leaves_every_location_a_frame_and_damaged_dwarf_leaves_the_symbols)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GBytes) bytes = read_target("inlined");
    struct span file = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
    SCOPED(profile_guard) struct profile *whole = name_damaged(file, file, 0, random);
    assert_true(has_function(whole, "inner"));

    SCOPED(elf_view_close) struct elf_view view = elf_view_open(file);
    for (const struct elf_section *each = view.section; each < view.section + view.section_count;
         each++)
        damage_repeatedly(file, each->content, g_str_has_prefix(each->name, ".debug_"), random);
    damage_repeatedly(file, span_part(file, 0, 1024), false, random);
    damage_repeatedly(file, span_from(file, view.header.e_shoff), false, random);

    bool was_reported = false;
    for (char *warning; (warning = warning_take()); g_free(warning))
        was_reported |= strstr(warning, "debug information is damaged") != NULL;
    assert_true(was_reported);
}

int main(void)
{
    g_unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            damage_anywhere_leaves_every_location_a_frame_and_damaged_dwarf_leaves_the_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
