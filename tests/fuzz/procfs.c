/* The text of /proc, in which a process chooses its own name and paths. */
#include "fuzz.h"

#include "target/cgroup.h"
#include "target/maps.h"
#include "target/procfs.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED(maps_guard) struct maps *maps = maps_parse(fuzz_text(bytes, size));
    for (size_t index = 0; index < maps->count; index++) {
        const struct mapping *each = &maps->mapping[index];
        g_assert(maps_find(maps, each->start) == each && maps_find(maps, each->end - 1) == each);
    }

    g_autofree char *text = fuzz_text(bytes, size);
    struct task_stat stat;
    if (procfs_parse_stat(text, &stat))
        g_assert(strlen(stat.name.text) < TASK_NAME_SIZE && stat.cpu_time >= 0);
    procfs_number(text, "Tgid", 10, 0);
    cgroup_close(cgroup_parse(text, text));
    return 0;
}
