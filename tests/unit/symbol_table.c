#include "read_target.h"

#include "arch/plt.h"
#include "code/elf_view.h"
#include "code/symbol_table.h"

#include <dlfcn.h>
#include <unistd.h>

DEFINE_GUARD(symbol_table, symbol_table_destroy)

static const char *const layouts[] = {"stubs", "stubs-as-lld", "stubs-as-fixed", "stubs-as-ibt",
                                      "stubs-as-static"};

static struct symbol_table *table_of(GBytes *file)
{
    return symbol_table_read(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
}

static struct symbol named(const struct symbol_table *table, const char *name)
{
    struct symbol symbol;
    if (!symbol_table_named(table, name, &symbol))
        g_error("no symbol %s", name);
    return symbol;
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    struct symbol symbol;
    return symbol_table_at(table, address, &symbol) ? symbol.name : "(none)";
}

TEST(a_label_names_code_only_where_no_function_does)
{
    for (size_t index = 0; index < G_N_ELEMENTS(layouts); index++) {
        g_autoptr(GBytes) file = read_target(layouts[index]);
        SCOPED(symbol_table_guard) struct symbol_table *table = table_of(file);
        struct symbol sized = named(table, "sized");
        assert_string_equal(name_at(table, sized.start - 1), "bare_label");
        assert_string_equal(name_at(table, sized.start + sized.size - 1), "sized");
        assert_string_equal(name_at(table, sized.start + sized.size), "(none)");
    }
}

TEST(each_kind_of_stub_is_named_after_its_function)
{
    for (size_t index = 0; index < G_N_ELEMENTS(layouts); index++) {
        g_autoptr(GBytes) file = read_target(layouts[index]);
        SCOPED(symbol_table_guard) struct symbol_table *table = table_of(file);
        const char *const *stubs =
            strstr(layouts[index], "static")
                ? (const char *[]){"picked@plt", "strlen@plt", NULL}
                : (const char *[]){"picked@plt", "getpid@plt", "getppid@plt", NULL};
        for (const char *const *name = stubs; *name; name++) {
            struct symbol stub = named(table, *name);
            assert_string_equal(name_at(table, stub.start + stub.size - 1), *name);
        }
    }
}

TEST(an_aarch64_stub_is_read_on_any_machine)
{
    // adrp x16, -4096; ldr x17, [x16, 24]; add x16, x16, 24; br x17
    static const uint32_t code[] = {0xf0fffff0, 0xf9400e11, 0x91006210, 0xd61f0220};
    struct plt_stub stub =
        plt_decode(EM_AARCH64, (struct span){(const void *)code, sizeof code}, 0x5640);
    assert_int_equal(stub.slot, 0x4018);
    assert_int_equal(stub.size, 16);
}

static void assert_libc_reads_well(GBytes *file)
{
    SCOPED(symbol_table_guard) struct symbol_table *table = table_of(file);
    static const char *const usual[] = {"malloc", "free", "read", "write", "nanosleep", "puts"};
    for (size_t index = 0; index < G_N_ELEMENTS(usual); index++)
        assert_string_equal(name_at(table, named(table, usual[index]).start), usual[index]);
    assert_int_equal(named(table, "__libc_malloc").start, named(table, "malloc").start);
    assert_int_not_equal(named(table, "realloc@plt").size, 0);
}

TEST(libc_goes_by_its_usual_names_also_without_section_headers)
{
    Dl_info libc;
    assert_true(dladdr((void *)getsid, &libc));
    char *bytes;
    size_t size;
    assert_true(g_file_get_contents(libc.dli_fname, &bytes, &size, NULL));
    g_autoptr(GBytes) file = g_bytes_new_take(bytes, size);
    assert_libc_reads_well(file);
    Elf64_Ehdr *header = (void *)bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    assert_libc_reads_well(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_names_code_only_where_no_function_does),
        cmocka_unit_test(each_kind_of_stub_is_named_after_its_function),
        cmocka_unit_test(an_aarch64_stub_is_read_on_any_machine),
        cmocka_unit_test(libc_goes_by_its_usual_names_also_without_section_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
