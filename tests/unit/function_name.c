#include "unit.h"

#include "symbols/function_name.h"
#include "symbols/jit_name.h"

static void assert_tidied(const char *linkage, bool full, const char *expected)
{
    g_autofree char *name = function_name_tidy(linkage, full);
    assert_string_equal(name, expected);
}

TEST(native_names_lose_what_changes_between_builds)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"parse.cold", "parse"},
        {"parse.isra.0", "parse"},
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"parse.lto_priv.3", "parse"},
        {"parse.llvm.7123", "parse"},
        {"nested.2", "nested"},
        {"solve._omp_fn.0", "solve._omp_fn.0"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"memcpy@plt", "memcpy@plt"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN4shop4Cart3addEi.part.0", "shop::Cart::add"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step"},
        {"_ZZNK4Cart3sumEiENKUlvE_clEv", "Cart::sum::{lambda()#1}::operator()"},
        {"_ZN5chain5inner17h0123456789abcdefE", "chain::inner"},
        {"_ZN5chain5inner17h0123456789abcdefE.llvm.42", "chain::inner"},
        {"_ZN32_$LT$a..part..B$u20$as$u20$C$GT$3run17h0123456789abcdefE", "<a::part::B as C>::run"},
        {"_RNvCs1234_5chain5inner", "chain::inner"},
        {"_Zbroken", "_Zbroken"},
        {"", ""},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++)
        assert_tidied(cases[index][0], false, cases[index][1]);
}

TEST(full_names_keep_it)
{
    assert_tidied("parse.isra.0", true, "parse.isra.0");
    assert_tidied("_ZNK4shop4Cart3sumEi.cold", true, "shop::Cart::sum(int) const.cold");
    assert_tidied("_ZN5chain5inner17h0123456789abcdefE", true, "chain::inner::h0123456789abcdef");
    assert_tidied("memcpy@@GLIBC_2.14", true, "memcpy@@GLIBC_2.14");
}

TEST(a_long_name_is_demangled)
{
    g_autofree char *word = g_strnfill(3000, 'x');
    g_autofree char *linkage = g_strconcat("_Z3000", word, "v", NULL);
    assert_tidied(linkage, false, word);
}

TEST(a_name_that_would_expand_without_end_stays_mangled)
{
    // Each argument is a pair of the one before.
    g_autoptr(GString) linkage = g_string_new("_Z1fI1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        g_string_append_printf(linkage, "S0_IS%c_S%c_E", *digit, *digit);
    g_string_append(linkage, "Evv");
    assert_tidied(linkage->str, false, linkage->str);
}

TEST(unnamed_code_is_told_from_names)
{
    g_autofree char *name = function_name_for_offset("/usr/lib/libstdc++.so.6", 0x1a2b0);
    assert_string_equal(name, "libstdc++.so.6+0x1a2b0");
    assert_true(function_name_is_unnamed(name));
    assert_true(function_name_is_unnamed("[jit]"));
    assert_true(function_name_is_unnamed("[unknown]"));
    assert_false(function_name_is_unnamed("operator+"));
    assert_false(function_name_is_unnamed("add<1+0x2>"));
    assert_false(function_name_is_unnamed("[truncated]"));
}

TEST(jit_names_are_the_same_in_every_tier)
{
    static const struct {
        const char *raw, *function, *file;
        uint32_t line;
    } cases[] = {
        {"JS:~outer /app/chain.js:4:15", "outer", "/app/chain.js", 4},
        {"JS:^outer /app/chain.js:4:15", "outer", "/app/chain.js", 4},
        {"JS:*'outer /app/chain.js:4:15", "outer", "/app/chain.js", 4},
        {"JS:o+outer /app/chain.js:4:15", "outer", "/app/chain.js", 4},
        {"LazyCompile:outer /app/chain.js:4", "outer", "/app/chain.js", 4},
        {"JS:*get size /my app/a.js:7:1", "get size", "/my app/a.js", 7},
        {"JS:* /app/chain.js:9:3", "(anonymous) chain.js:9", "/app/chain.js", 9},
        {"JS:*semi;colon 1 :1:20", "semi;colon 1", "", 1},
        {"JS:^new\nline2 :1:20", "new\nline2", "", 1},
        {"JS:fib-3-liftoff", "fib", ""},
        {"Builtin:ArrayPush", "Builtin:ArrayPush", ""},
        {"$chain:inner/2", "chain:inner/2", ""},
        {"chain:inner/2-CodeInfoPrologue", "chain:inner/2", ""},
        {"$global::process_main", "global::process_main", ""},
        {"int Chain.inner(int)", "Chain.inner", ""},
        {"java.lang.String[] a.B$C.split(java.lang.String, int)", "a.B$C.split", ""},
        {"void Chain$$Lambda$14/0x0000000800c01000.run()", "Chain$$Lambda.run", ""},
        {"I2C/C2I adapters(0xbb)", "I2C/C2I adapters(0xbb)", ""},
        {"int32 [chain] Chain::inner(int32)[OptimizedTier1]", "Chain::inner", ""},
        {"instance class [System.Runtime]System.String [app] "
         "Shop.Cart`1[System.__Canon]::Name()[QuickJitted]",
         "Shop.Cart`1[System.__Canon]::Name", ""},
        {"julia_inner_38", "inner", ""},
        {"jfptr_inner_39", "jfptr_inner", ""},
        {"py::inner:/app/chain.py", "py::inner", "/app/chain.py"},
        {"py::<module>:/app/chain.py", "py::<module> chain.py", "/app/chain.py"},
        {"py::_load:<frozen importlib._bootstrap>", "py::_load", "<frozen importlib._bootstrap>"},
        {"[JIT] inner@/app/chain.rb:2", "inner", "/app/chain.rb", 2},
        {"JIT$inner", "inner", ""},
        {"TRACE-1$inner$5", "inner", ""},
        {"_ZN4shop4Cart3addEi", "shop::Cart::add", ""},
        {"some \xff bytes", "some \xff bytes", ""},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        struct jit_name name = jit_name_parse(cases[index].raw);
        assert_string_equal(name.function, cases[index].function);
        assert_string_equal(name.file, cases[index].file);
        assert_int_equal(name.line, cases[index].line);
        jit_name_clear(&name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(native_names_lose_what_changes_between_builds),
        cmocka_unit_test(full_names_keep_it),
        cmocka_unit_test(a_long_name_is_demangled),
        cmocka_unit_test(a_name_that_would_expand_without_end_stays_mangled),
        cmocka_unit_test(unnamed_code_is_told_from_names),
        cmocka_unit_test(jit_names_are_the_same_in_every_tier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
