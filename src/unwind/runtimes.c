#include "unwind/runtimes.h"

#include <glib.h>

static const struct {
    const char *name;
    enum ruling_kind kind;
} FUNCTIONS[] = {
    // Go: the roots of a goroutine, a thread, the program and the scheduler.
    {"runtime.goexit", RULING_ROOT},
    {"runtime.mstart", RULING_ROOT},
    {"runtime.rt0_go", RULING_ROOT},
    {"runtime.mcall", RULING_ROOT},
    {"runtime.morestack", RULING_ROOT},
    // Go: calls that a goroutine makes on its thread's stack.
    {"runtime.systemstack", RULING_STACK_SWITCH},
    {"runtime.asmcgocall", RULING_STACK_SWITCH},
    {"runtime.nanotime1", RULING_STACK_SWITCH},
    {"runtime.walltime", RULING_STACK_SWITCH},
    {"time.now", RULING_STACK_SWITCH},
    // Erlang: the roots of a process and of a scheduler.
    {"erts_beamasm:normal_exit/0", RULING_ROOT},
    {"erts_beamasm:normal_exit/0-CodeInfoPrologue", RULING_ROOT},
    {"global::process_main", RULING_ROOT},
};

enum ruling_kind runtime_ruling(const char *name)
{
    name += *name == '$'; // Erlang's perf map.
    for (size_t index = 0; index < G_N_ELEMENTS(FUNCTIONS); index++) {
        size_t length = strlen(FUNCTIONS[index].name);
        if (strncmp(name, FUNCTIONS[index].name, length) == 0 &&
            (!name[length] || strcmp(name + length, ".abi0") == 0))
            return FUNCTIONS[index].kind;
    }
    return RULING_NONE;
}
