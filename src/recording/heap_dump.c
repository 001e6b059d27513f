#include "recording/heap_dump.h"

#include "target/inject_guard.h"

struct errand {
    bool trust_seccomp;
    struct heap_totals *totals;
    struct error *err;
};

static bool ask(struct injector *injector, void *context)
{
    const struct errand *errand = context;
    struct image_store *store = image_store_create();
    struct address_space *space = address_space_create(store, injector->process);
    struct allocator_set *set = allocator_set_find(space, errand->err);
    bool answered = set &&
                    (!totals_are_kept(set) ||
                     inject_guard(injector->process, errand->trust_seccomp, errand->err)) &&
                    totals_read(set, space, injector, errand->totals, errand->err);
    allocator_set_unref(set);
    address_space_destroy(space);
    image_store_destroy(store);
    return answered;
}

bool heap_dump_take(pid_t pid, bool trust_seccomp, struct heap_dump *dump, struct error *err)
{
    SCOPED(process_guard) struct process *process = process_open(pid, err);
    if (!process)
        return false;
    struct task_stat stat = {0};
    *dump = (struct heap_dump){pid, .resident = totals_resident(process)};
    if (process_read_stat(process, &stat))
        dump->name = stat.name;
    return injector_run(process, ask, &(struct errand){trust_seccomp, &dump->totals, err});
}
