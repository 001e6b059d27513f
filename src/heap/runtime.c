#include "heap/runtime.h"

#include "code/symbol_table.h"
#include "heap/allocator.h"

#include <string.h>

static const struct runtime {
    const char *function;        // That one of its modules defines.
    const char *unless_variable; // With this in its environment, it uses `malloc` after all.
    struct runtime_heap heap;
} RUNTIMES[] = {
    {"coreclr_initialize",
     NULL,
     {"the garbage-collected heap of .NET",
      "see what is in it with `dotnet-gcdump collect -p PID`"}},
    {"JNI_CreateJavaVM",
     NULL,
     {"the garbage-collected heap of the JVM",
      "see what is in it with `jcmd PID GC.class_histogram`"}},
    {"PyObject_Malloc",
     "PYTHONMALLOC=malloc",
     {"the Python interpreter's arenas",
      "start it with PYTHONMALLOC=malloc, and with `-X perf` for the names of Python functions"}},
    {"napi_create_object",
     NULL,
     {"the garbage-collected heap of V8",
      "take a heap snapshot: `node --heapsnapshot-signal=SIGUSR2`"}},
    {"rb_gc_start",
     NULL,
     {"the garbage-collected heap of Ruby", "see what is in it with `ObjectSpace.dump_all`"}},
    {"runtime.mallocgc",
     NULL,
     {"the garbage-collected heap of Go",
      "use Go's own heap profile: net/http/pprof or runtime/pprof"}},
    {"zend_mm_startup", "USE_ZEND_ALLOC=0", {"PHP's own heap", "start it with USE_ZEND_ALLOC=0"}},
    {"erts_alloc_init", NULL, {"the Erlang VM's own allocators", "ask it with `erlang:memory()`"}},
};

static bool has_variable(struct process *process, const char *assignment)
{
    size_t size = 0;
    g_autofree char *variables = assignment ? process_read_file(process, "environ", &size) : NULL;
    for (size_t offset = 0; variables && offset < size; offset += strlen(variables + offset) + 1) {
        if (g_str_has_prefix(variables + offset, assignment))
            return true;
    }
    return false;
}

const struct runtime_heap *runtime_heap_find(struct address_space *space)
{
    g_autoptr(GArray) modules = allocator_list_modules(space);
    for (const struct runtime *runtime = RUNTIMES; runtime < RUNTIMES + G_N_ELEMENTS(RUNTIMES);
         runtime++) {
        for (unsigned index = 0; index < modules->len; index++) {
            struct image *image = g_array_index(modules, struct code_region, index).image;
            struct symbol symbol;
            if (symbol_table_named(image_symbols(image), runtime->function, &symbol) &&
                !has_variable(address_space_process(space), runtime->unless_variable))
                return &runtime->heap;
        }
    }
    return NULL;
}
