/*
 * unwind-probe stop|step PID COUNT
 *
 * Stops the threads of a process COUNT times, or single-steps its first thread that often. Prints
 * a folded stack for each stop or new place, whose root says how it compares:
 *
 *   agrees, differs, alone   with stock libunwind-ptrace at the same stop; alone if that failed
 *   same, needs, wrong       with our own result from only the stack pointer and the pc
 */
#include "arch/thread_context.h"
#include "base/clock.h"
#include "code/symbol_table.h"
#include "target/procfs.h"
#include "unwind/unwinder.h"

#include <libunwind-ptrace.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SEGMENT_SIZE = 4 << 20
};

struct probe {
    struct process *process;
    struct image_store *store;
    struct address_space *space; // Made during the first stop, so that it has all of that stack.
    struct unwinder *unwinder;
    unw_addr_space_t stock;
    void *stock_context;
    GHashTable *has_table; // Addresses for which it has found one.
    GHashTable *visited;   // Single steps, by stack pointer and pc.
    uint8_t *bytes[STACK_SEGMENTS];
};

static struct stack_segment copy_segment(struct probe *probe, int index, uint64_t sp)
{
    uint64_t address = sp - ARCH_RED_ZONE;
    size_t size = process_read(probe->process, address, probe->bytes[index], SEGMENT_SIZE);
    return (struct stack_segment){address, size, probe->bytes[index]};
}

static struct stack_copy copy_stack(struct probe *probe, const struct thread_context *context)
{
    struct stack_copy copy = {.time = clock_now(), .regs = arch_context_regs(context)};
    copy.segment[0] = copy_segment(probe, 0, copy.regs.value[ARCH_REG_SP]);
    uint64_t interrupted = arch_interrupted_sp(copy.segment[0].address, copy.segment[0].bytes,
                                               MIN(copy.segment[0].size, 65536));
    if (interrupted)
        copy.segment[1] = copy_segment(probe, 1, interrupted);
    return copy;
}

static bool is_frame_at(struct probe *probe, const struct frame *frame, uint64_t pc, int64_t time)
{
    uint64_t address = frame->address + address_space_find(probe->space, pc - 1, time).bias;
    return pc == address || pc == address + 1;
}

/** Without a table it guesses, and makes up a function of one byte. */
static bool stock_has_table(struct probe *probe, unw_cursor_t *cursor, uint64_t pc)
{
    unw_proc_info_t info;
    return g_hash_table_contains(probe->has_table, (void *)pc) ||
           (unw_get_proc_info(cursor, &info) == 0 && info.end_ip > info.start_ip + 1 &&
            g_hash_table_add(probe->has_table, (void *)pc));
}

static const char *compare_with_stock(struct probe *probe, struct unwound ours, int64_t time)
{
    unw_cursor_t cursor;
    size_t count = 0;
    bool same = true;
    int more = unw_init_remote(&cursor, probe->stock, probe->stock_context) == 0 ? 1 : -1;
    for (unw_word_t pc; more > 0; count++) {
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        same = same && count < ours.count && is_frame_at(probe, &ours.frame[count], pc, time);
        more = stock_has_table(probe, &cursor, pc) ? unw_step(&cursor) : -1;
    }
    if (more < 0)
        return "alone";
    return same && count == ours.count && ours.end == UNWIND_ROOT ? "agrees" : "differs";
}

static char *fold(struct unwound unwound)
{
    GString *text = g_string_new(unwound.end == UNWIND_ROOT ? "" : ";[truncated]");
    for (size_t index = unwound.count; index-- > 0;) {
        const struct frame *frame = &unwound.frame[index];
        const char *unnamed = frame->kind == CODE_JIT ? "[jit]" : "[unknown]";
        struct symbol symbol;
        if (!frame->image)
            g_string_append_printf(text, ";%s", frame->jit_name ? frame->jit_name : unnamed);
        else if (symbol_table_at(image_symbols(frame->image), frame->address, &symbol))
            g_string_append_printf(text, ";%s", symbol.name);
        else
            g_string_append_printf(text, ";%s+%#lx", basename(image_path(frame->image)),
                                   frame->address);
    }
    return g_string_free(text, false);
}

/** A library is unknown to samples from before it was seen, but our thread can wait for that. */
static void await_code(struct probe *probe, uint64_t pc)
{
    if (!probe->space)
        probe->space = address_space_create(probe->store, probe->process);
    int64_t deadline = clock_now() + 10 * SECOND;
    while (address_space_find(probe->space, pc, clock_now()).kind == CODE_UNKNOWN &&
           clock_now() < deadline)
        g_usleep(100);
}

static void examine(struct probe *probe, pid_t tid)
{
    struct thread_context context;
    if (!arch_read_context(tid, &context))
        return;
    struct regs regs = arch_context_regs(&context);
    uint64_t place = regs.value[ARCH_REG_PC] ^ regs.value[ARCH_REG_SP] << 44;
    if (probe->visited && !g_hash_table_add(probe->visited, (void *)place))
        return;
    await_code(probe, regs.value[ARCH_REG_PC]);
    struct stack_copy copy = copy_stack(probe, &context);
    address_space_sync(probe->space);
    struct unwound whole = unwinder_unwind(probe->unwinder, probe->space, &copy);
    g_autofree char *stack = fold(whole);
    const char *stock = compare_with_stock(probe, whole, copy.time);

    copy.regs.known = UINT64_C(1) << ARCH_REG_SP | UINT64_C(1) << ARCH_REG_PC;
    struct unwound bare = unwinder_unwind(probe->unwinder, probe->space, &copy);
    g_autofree char *bare_stack = fold(bare);
    const char *verdict = strcmp(stack, bare_stack) == 0 ? "same" : "wrong";
    printf("%s;%s%s 1\n", stock, bare.end == UNWIND_NEEDS_REGISTERS ? "needs" : verdict, stack);
}

/** Returns the signal that `tid` stopped with, or -1 if it has exited. */
static long await_stop(pid_t tid)
{
    int status;
    if (waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status))
        return -1;
    return status >> 16 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static void stop_thread(struct probe *probe, pid_t tid, int steps)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0 || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
        return;
    long signal;
    probe->stock_context = _UPT_create(tid);
    while ((signal = await_stop(tid)) >= 0) {
        examine(probe, tid);
        if (--steps <= 0 || ptrace(PTRACE_SINGLESTEP, tid, NULL, signal) != 0)
            break;
    }
    _UPT_destroy(probe->stock_context);
    ptrace(PTRACE_DETACH, tid, NULL, signal);
}

static void stop_all(struct probe *probe, int count)
{
    for (int round = 0; round < count; round++) {
        g_autoptr(GArray) tids = procfs_list_ids(process_directory(probe->process), "task");
        for (unsigned index = 0; index < tids->len; index++)
            stop_thread(probe, g_array_index(tids, pid_t, index), 1);
        g_usleep(500);
    }
}

int main(int argc, char **argv)
{
    struct error err = {.cause = "usage: unwind-probe stop|step PID COUNT"};
    SCOPED(process_guard)
    struct process *process = argc == 4 ? process_open(atoi(argv[2]), &err) : NULL;
    if (!process) {
        fprintf(stderr, "%s\n", err.cause);
        return 1;
    }
    struct probe probe = {process,
                          image_store_create(),
                          .unwinder = unwinder_create(),
                          .stock = unw_create_addr_space(&_UPT_accessors, 0),
                          .has_table = g_hash_table_new(NULL, NULL),
                          .bytes = {g_malloc(SEGMENT_SIZE), g_malloc(SEGMENT_SIZE)}};
    unw_set_caching_policy(probe.stock, UNW_CACHE_GLOBAL);
    if (strcmp(argv[1], "step") == 0) {
        probe.visited = g_hash_table_new(NULL, NULL);
        stop_thread(&probe, process_pid(process), atoi(argv[3]));
        g_hash_table_unref(probe.visited);
    } else {
        stop_all(&probe, atoi(argv[3]));
    }
    g_hash_table_unref(probe.has_table);
    g_free(probe.bytes[0]);
    g_free(probe.bytes[1]);
    unw_destroy_addr_space(probe.stock);
    unwinder_destroy(probe.unwinder);
    address_space_destroy(probe.space);
    image_store_destroy(probe.store);
    return 0;
}
