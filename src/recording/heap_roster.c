#include "recording/heap_roster.h"

#include "base/warning.h"
#include "target/descendants.h"

#include <errno.h>

#define LOCKED(roster)                                                                             \
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&(roster)->lock)

enum {
    // Stopping a child just as it calls `exec` could cost it its privilege, so a new one must wait.
    SIGHTINGS_BEFORE_ATTACH = 2,
    ATTEMPTS = 5, // At a process that changes during each.
};

void heap_roster_init(struct heap_roster *roster, const struct heap_options *options)
{
    *roster = (struct heap_roster){
        .options = *options,
        .books = heap_books_make(),
        .subjects = g_ptr_array_new_with_free_func((GDestroyNotify)heap_subject_destroy),
        .findings = g_array_new(false, false, sizeof(struct heap_findings)),
        .sightings = g_hash_table_new(NULL, NULL),
    };
}

void heap_roster_clear(struct heap_roster *roster)
{
    g_ptr_array_unref(roster->subjects);
    g_array_unref(roster->findings);
    g_hash_table_unref(roster->sightings);
    heap_books_clear(&roster->books);
}

struct heap_subject *heap_roster_find(const struct heap_roster *roster, pid_t pid)
{
    for (unsigned index = 0; index < roster->subjects->len; index++) {
        struct heap_subject *subject = roster->subjects->pdata[index];
        if (subject->findings.pid == pid)
            return subject;
    }
    return NULL;
}

static void retire(struct heap_roster *roster, struct heap_subject *subject)
{
    if (!*subject->findings.no_totals && process_is_ending(subject->process))
        g_strlcpy(subject->findings.no_totals, "the process ended",
                  sizeof subject->findings.no_totals);
    g_array_append_val(roster->findings, subject->findings);
    roster->past_samples += subject->findings.samples;
    g_hash_table_remove(roster->sightings, GINT_TO_POINTER(subject->findings.pid));
    g_ptr_array_remove(roster->subjects, subject);
}

struct errand {
    struct heap_roster *roster;
    struct heap_subject *subject;
    struct error *err;
    bool is_outdated;
};

static bool attach(struct injector *injector, void *context)
{
    struct errand *errand = context;
    struct heap_roster *roster = errand->roster;
    struct heap_subject *subject =
        heap_subject_attach(&roster->books, &roster->options, injector, errand->err);
    if (subject)
        g_ptr_array_add(roster->subjects, subject);
    else if (!injector->sole)
        errand->is_outdated =
            !premises_check(&injector->premises, injector->process, 0, errand->err);
    return subject;
}

bool heap_roster_attach(struct heap_roster *roster, struct process *process, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        struct errand errand = {roster, NULL, err};
        if (injector_run(process, attach, &errand))
            return true;
        // A process that ends meanwhile makes any step fail, for what seems another cause.
        if (process_is_ending(process))
            return fail(err, ESRCH, NULL, "cannot attach to process %d", process_pid(process));
        if (!errand.is_outdated || attempt == ATTEMPTS)
            return false;
        g_usleep(HEAP_TIME_TO_LOAD / MICROSECOND);
        process_reopen_memory(process);
    }
}

/** A child of `vfork` does until its `exec`. What it allocates counts for its parent. */
static bool shares_memory(const struct heap_roster *roster, struct process *child)
{
    for (unsigned index = 0; index < roster->subjects->len; index++) {
        const struct heap_subject *subject = roster->subjects->pdata[index];
        if (residence_is_shared_with(subject->session->residence, child))
            return true;
    }
    return false;
}

static void warn_refused(struct heap_roster *roster, pid_t pid, const struct error *err)
{
    if (err->errnum == ESRCH)
        return;
    if (!roster->refusal.cause[0])
        roster->refusal = *err;
    warning_add("process %d is not profiled: %s\n%s", pid, err->cause, err->remedy);
}

void heap_roster_attach_descendants(struct heap_roster *roster, struct process *root)
{
    g_autoptr(GHashTable) earlier = roster->sightings;
    roster->sightings = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    descendants_append_children(root, pids);
    for (unsigned index = 0; index < pids->len; index++) {
        pid_t pid = g_array_index(pids, pid_t, index);
        if (pid == getpid())
            continue;
        int sightings = GPOINTER_TO_INT(g_hash_table_lookup(earlier, GINT_TO_POINTER(pid))) + 1;
        struct error err;
        SCOPED(process_guard) struct process *child = process_open(pid, &err);
        if (child)
            descendants_append_children(child, pids);
        bool is_due = sightings == SIGHTINGS_BEFORE_ATTACH && !heap_roster_find(roster, pid);
        if (is_due && child && shares_memory(roster, child))
            continue;
        g_hash_table_insert(roster->sightings, GINT_TO_POINTER(pid), GINT_TO_POINTER(sightings));
        if (is_due && !(child && heap_roster_attach(roster, child, &err)))
            warn_refused(roster, pid, &err);
    }
}

static void on_start(void *context, struct hold *hold)
{
    struct heap_roster *roster = context;
    LOCKED(roster);
    struct error err;
    if (!attach(&(struct injector){hold->process, .sole = hold},
                &(struct errand){roster, NULL, &err}))
        warn_refused(roster, hold->tid, &err);
}

static void on_fork(void *context, struct process *parent, struct process *child)
{
    struct heap_roster *roster = context;
    LOCKED(roster);
    struct heap_subject *subject = heap_roster_find(roster, process_pid(parent));
    subject = subject ? heap_subject_inherit(subject, child) : NULL;
    if (subject)
        g_ptr_array_add(roster->subjects, subject);
}

static void on_leaving(void *context, struct process *process)
{
    struct heap_roster *roster = context;
    LOCKED(roster);
    struct heap_subject *subject = heap_roster_find(roster, process_pid(process));
    if (subject)
        (void)!heap_subject_drain(subject);
}

static void on_end(void *context, struct process *process, bool by_exec)
{
    struct heap_roster *roster = context;
    LOCKED(roster);
    struct heap_subject *subject = heap_roster_find(roster, process_pid(process));
    if (!subject)
        return;
    // What a program holds at its exit is its leak. What it holds at `exec` is nobody's concern.
    if (by_exec)
        subject->findings.attributed = heap_ledger_settle(subject->ledger, NULL);
    else
        (void)!heap_subject_settle(subject, true);
    retire(roster, subject);
}

struct follower_events heap_roster_events(struct heap_roster *roster)
{
    return (struct follower_events){on_start, on_fork, on_leaving, on_end, roster};
}

double heap_roster_read(struct heap_roster *roster, bool settle)
{
    double fullest = 0;
    for (unsigned index = roster->subjects->len; index-- > 0;) {
        struct heap_subject *subject = roster->subjects->pdata[index];
        if (settle ? heap_subject_settle(subject, false) : heap_subject_drain(subject)) {
            fullest = MAX(fullest, ring_fill(subject->session->ring));
            continue;
        }
        subject->is_spoilt = residence_is_there(subject->session->residence);
        if (subject->is_spoilt) {
            warning_add("the profile of process %d ends early: the agent's data was overwritten",
                        subject->findings.pid);
            continue;
        }
        if (!process_is_ending(subject->process)) // It has called `exec`.
            subject->findings.attributed = heap_ledger_settle(subject->ledger, NULL);
        retire(roster, subject);
    }
    return fullest;
}

uint64_t heap_roster_samples(const struct heap_roster *roster)
{
    uint64_t samples = roster->past_samples;
    for (unsigned index = 0; index < roster->subjects->len; index++)
        samples += ((const struct heap_subject *)roster->subjects->pdata[index])->findings.samples;
    return samples;
}

static bool detach(struct injector *injector, void *context)
{
    const struct errand *errand = context;
    return heap_subject_detach(errand->subject, injector, errand->err);
}

bool heap_roster_detach(struct heap_roster *roster, struct error *err)
{
    for (unsigned index = 0; index < roster->subjects->len; index++)
        (void)!heap_subject_settle(roster->subjects->pdata[index], true);
    heap_books_note_growth(&roster->books, clock_now());
    bool all = true;
    while (roster->subjects->len > 0) {
        struct heap_subject *subject = roster->subjects->pdata[0];
        all &= injector_run(subject->process, detach, &(struct errand){roster, subject, err});
        retire(roster, subject);
    }
    return all;
}
