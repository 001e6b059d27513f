#include "symbols/language.h"

#include "code/elf_view.h"
#include "code/symbol_table.h"

#include <glib.h>

const struct language LANGUAGES[LANGUAGE_COUNT] = {
    {"an unknown JIT", .has_perf_support = true,
     .advice = "have it write a perf map (/tmp/perf-PID.map) or a jitdump: look for \"perf\" among "
               "its options"},
    {"Erlang",
     {"beam.smp", "beam.*.smp"},
     "erts_alloc_init",
     {"process_main"},
     "start it with `erl +JPperf map`, or ERL_FLAGS='+JPperf map' (OTP 25 and later)",
     true},
    {"Node.js",
     {"node", "nodejs", "libnode.so*", "node-MainThread"},
     "napi_module_register",
     {"Builtins_Interpreter*Trampoline*"},
     "start it with `node --perf-basic-prof --interpreted-frames-native-stack`, or with those "
     "flags in NODE_OPTIONS",
     true},
    {"the JVM",
     {"libjvm.so", "java"},
     NULL,
     {"Interpreter"},
     "run `jcmd PID Compiler.perfmap` (JDK 17 and later) before the recording ends, and again as "
     "more gets compiled; it needs no restart\n"
     "or start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit and record until it "
     "ends\n"
     "-XX:+PreserveFramePointer helps its stacks stay whole; methods that are not yet compiled "
     "all show as Interpreter",
     true,
     true},
    {".NET",
     {"libcoreclr.so", "dotnet"},
     "coreclr_initialize",
     {NULL},
     "start it with DOTNET_PerfMapEnabled=1 in its environment",
     true},
    {"Julia",
     {"libjulia*.so*", "julia"},
     NULL,
     {NULL},
     "start it with ENABLE_JITPROFILING=1 in its environment",
     true},
    {"CPython",
     {"libpython3*", "python", "python3*"},
     "PyEval_EvalCode",
     {"_PyEval_EvalFrameDefault*"},
     "start it with `python -X perf`, or with PYTHONPERFSUPPORT=1 (3.12 and later)\n"
     "earlier versions cannot name Python functions for a native profiler: use py-spy",
     true},
    {"Ruby",
     {"libruby*", "ruby", "ruby?.*"},
     "ruby_init",
     {"vm_exec_core", "rb_vm_exec", "vm_exec"},
     "start it with `ruby --yjit --yjit-perf` (3.3 and later), which names what YJIT compiles\n"
     "for interpreted methods, use rbspy",
     true},
    {"PHP",
     {"php", "php?.*", "php-fpm*", "libphp*"},
     "zend_mm_startup",
     {"execute_ex"},
     "start it with `-d opcache.enable_cli=1 -d opcache.jit_buffer_size=64M -d "
     "opcache.jit=function -d opcache.jit_debug=16` (8.0 and later), which names what the JIT "
     "compiles",
     true},
    {"LuaJIT",
     {"luajit*", "libluajit*"},
     "luaJIT_setmode",
     {"lj_BC_*", "lj_vm_*", "luajit*+0x*", "libluajit*+0x*"},
     "LuaJIT writes a perf map only if it was built with -DLUAJIT_USE_PERFTOOLS\n"
     "its own profiler names Lua functions: `luajit -jp`",
     true},
    {"Lua",
     {"lua", "lua5.*", "liblua5*"},
     NULL,
     {"luaV_execute", "lua5*+0x*", "liblua5*+0x*"},
     "Lua cannot name its functions for a native profiler: use one built on debug.sethook"},
    {"Go", {NULL}, "runtime.main"},
    {"Rust", .compiler = "rustc version"},
    {"musl", {"ld-musl-*", "libc.musl-*"}, "__init_libc"},
};

static bool matches(const char *const *patterns, size_t count, const char *text)
{
    for (size_t index = 0; index < count && patterns[index]; index++) {
        // Most differ at once, and matching a pattern compiles it.
        if (*patterns[index] == *text && g_pattern_match_simple(patterns[index], text))
            return true;
    }
    return false;
}

const struct language *language_of_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const struct language *each = LANGUAGES; each < LANGUAGES + LANGUAGE_COUNT; each++) {
        if (matches(each->files, G_N_ELEMENTS(each->files), slash ? slash + 1 : path))
            return each;
    }
    return NULL;
}

const struct language *language_of_image(struct image *image)
{
    const struct language *by_name = language_of_file(image_path(image));
    if (by_name || image_was_overwritten(image))
        return by_name;
    size_t size;
    const uint8_t *bytes = image_bytes(image, &size);
    SCOPED(elf_view_close) struct elf_view view = elf_view_open((struct span){bytes, size});
    const struct elf_section *comment = elf_view_section(&view, ".comment");
    struct symbol symbol;
    for (const struct language *each = LANGUAGES; each < LANGUAGES + LANGUAGE_COUNT; each++) {
        if (each->function && symbol_table_named(image_symbols(image), each->function, &symbol))
            return each;
        if (each->compiler && comment &&
            memmem(comment->content.bytes, comment->content.size, each->compiler,
                   strlen(each->compiler)))
            return each;
    }
    return NULL;
}

const struct language *language_of_loop(const char *function)
{
    for (const struct language *each = LANGUAGES; each < LANGUAGES + LANGUAGE_COUNT; each++) {
        if (matches(each->loops, G_N_ELEMENTS(each->loops), function))
            return each;
    }
    return NULL;
}

char *language_advice(const struct language *language, pid_t pid)
{
    GString *advice = g_string_new(language->advice);
    g_autofree char *number = g_strdup_printf("jcmd %d", pid);
    g_string_replace(advice, "jcmd PID", number, 0);
    return g_string_free(advice, false);
}
