#include "target/premises.h"

#include "base/descriptor.h"

#include <elf.h>
#include <fcntl.h>

/** With no address randomization, only the bytes at AT_RANDOM tell two runs apart. */
static uint64_t identify_program(struct process *process)
{
    uint64_t address = process_auxv_value(process, AT_RANDOM), random;
    // An older descriptor may still show the memory that a child of `vfork` has left.
    SCOPED(descriptor_close) int memory = process_open_file(process, "mem", O_RDONLY);
    return address && pread(memory, &random, sizeof random, (off_t)address) == sizeof random
               ? address ^ random
               : 0;
}

int64_t premises_count_filters_of(struct process *process, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("task/%d/status", tid);
    g_autofree char *status = procfs_read(process_directory(process), path, NULL);
    return status ? procfs_count_filters(status) : 0;
}

int64_t premises_count_filters(struct process *process)
{
    int64_t most = 0;
    g_autoptr(GArray) tids = process_list_threads(process);
    for (unsigned index = 0; index < tids->len; index++) {
        int64_t count = premises_count_filters_of(process, g_array_index(tids, pid_t, index));
        most = MAX(most, count);
    }
    return most;
}

struct premises premises_take(struct process *process)
{
    return (struct premises){identify_program(process), premises_count_filters(process)};
}

bool premises_check_program(const struct premises *premises, struct process *process,
                            struct error *err)
{
    return identify_program(process) == premises->program ||
           fail(err, 0, "try again", "process %d has just become another program",
                process_pid(process));
}

bool premises_check(const struct premises *premises, struct process *process, pid_t tid,
                    struct error *err)
{
    if (!premises_check_program(premises, process, err))
        return false;
    return (tid ? premises_count_filters_of(process, tid) : premises_count_filters(process)) <=
               premises->filters ||
           fail(err, 0, "try again", "process %d has just gained a seccomp filter",
                process_pid(process));
}
