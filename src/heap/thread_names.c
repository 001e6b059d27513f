#include "heap/thread_names.h"

#include "base/clock.h"
#include "base/seccomp.h"
#include "target/thread.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    // glibc gives the kernel a list that lies in the thread's own block, by its thread pointer.
    LIST_DISTANCE = 4096,
    REST_PER_SEARCH = 20, // Times as long as the search took.
};

struct named {
    pid_t tid;
    uint64_t batch;
    struct task_name name;
};

struct listed {
    pid_t tid;
    uint64_t list;
};

struct thread_names {
    struct process *process;
    GHashTable *named; // By thread pointer.
    GArray *listed;
    uint64_t batch;
    int64_t next_search;
};

struct thread_names *thread_names_create(struct process *process)
{
    struct thread_names *names = g_new(struct thread_names, 1);
    *names = (struct thread_names){process, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   g_array_new(false, false, sizeof(struct listed)), 1};
    return names;
}

void thread_names_destroy(struct thread_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->named);
    g_array_unref(names->listed);
    g_free(names);
}

void thread_names_begin_batch(struct thread_names *names)
{
    names->batch++;
}

static bool list_threads_anew(struct thread_names *names)
{
    int64_t began = clock_now();
    if (began < names->next_search || !seccomp_allows(FILTERED_ROBUST_LIST))
        return false;
    int64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) tids = process_list_threads(names->process);
    g_array_set_size(names->listed, 0);
    for (unsigned index = 0; index < tids->len; index++) {
        struct listed thread = {g_array_index(tids, pid_t, index)};
        if (syscall(SYS_get_robust_list, thread.tid, &thread.list, &(size_t){0}) == 0)
            g_array_append_val(names->listed, thread);
    }
    names->next_search = began + REST_PER_SEARCH * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu);
    return true;
}

static pid_t find_listed(const struct thread_names *names, uint64_t thread_pointer)
{
    for (unsigned index = 0; index < names->listed->len; index++) {
        const struct listed *thread = &g_array_index(names->listed, struct listed, index);
        if (thread->list - thread_pointer + LIST_DISTANCE < 2 * LIST_DISTANCE)
            return thread->tid;
    }
    return 0;
}

static bool read_name(const struct thread_names *names, struct named *thread, pid_t tid)
{
    struct thread_probe probe = thread_probe_make(names->process, tid, (struct thread_features){0});
    bool is_read = tid && thread_read_name(&probe, &thread->name);
    thread_probe_close(&probe, false);
    if (is_read)
        thread->tid = tid;
    return is_read;
}

static void renew(struct thread_names *names, struct named *thread, uint64_t thread_pointer)
{
    if (!read_name(names, thread, thread_pointer ? thread->tid : process_pid(names->process)) &&
        !read_name(names, thread, find_listed(names, thread_pointer)) && list_threads_anew(names))
        read_name(names, thread, find_listed(names, thread_pointer));
}

const char *thread_names_find(struct thread_names *names, uint64_t thread_pointer)
{
    struct named *thread = g_hash_table_lookup(names->named, GSIZE_TO_POINTER(thread_pointer));
    if (!thread) {
        thread = g_new0(struct named, 1);
        g_hash_table_insert(names->named, GSIZE_TO_POINTER(thread_pointer), thread);
    }
    if (thread->batch != names->batch) {
        thread->batch = names->batch;
        thread->name = (struct task_name){"[unknown]"};
        renew(names, thread, thread_pointer);
    }
    return thread->name.text;
}
