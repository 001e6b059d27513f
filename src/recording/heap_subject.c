#include "recording/heap_subject.h"

#include "base/quantity.h"
#include "base/warning.h"
#include "target/inject_guard.h"

#define MEASURE_INTERVAL SECOND
#define TOTALS_PATIENCE (300 * MILLISECOND)
// glibc walks its free lists to add them up, and holds its locks meanwhile.
#define SLOWEST_TOTALS (100 * MILLISECOND)

static struct address_space *space_of(struct heap_subject *subject)
{
    collector_begin_batch(subject->books->collector);
    return collector_space(subject->books->collector, subject->process);
}

static void read_totals(struct heap_subject *subject, struct injector injector,
                        struct heap_totals *totals)
{
    struct heap_findings *findings = &subject->findings;
    const struct allocator_set *set = subject->session->allocators;
    struct error err;
    injector.patience = TOTALS_PATIENCE;
    if (findings->first.totals.duration > SLOWEST_TOTALS)
        fail(&err, 0, NULL, "asking took %s, too long to repeat",
             quantity_time(findings->first.totals.duration).text);
    else if (inject_guard(subject->process, subject->session->options.trust_seccomp, &err) &&
             totals_read(set, space_of(subject), &injector, totals, &err))
        fail(&err, 0, NULL, "it keeps none");
    if (totals->in_use == TOTAL_UNAVAILABLE)
        g_strlcpy(findings->no_totals, err.cause, sizeof findings->no_totals);
}

static void measure(struct heap_subject *subject)
{
    struct resident_memory resident = totals_resident(subject->process);
    int64_t agent = residence_resident_bytes(subject->session->residence);
    subject->measured_at = clock_now();
    if (!resident.total || !residence_is_there(subject->session->residence))
        return;
    subject->findings.last.resident =
        (struct resident_memory){resident.total - agent, resident.anonymous - agent};
    subject->findings.agent_bytes = MAX(subject->findings.agent_bytes, agent);
}

static struct heap_subject *create(struct heap_books *books, struct process *process)
{
    struct heap_subject *subject = g_new(struct heap_subject, 1);
    *subject =
        (struct heap_subject){process_ref(process), books, .findings = {process_pid(process)}};
    struct task_stat stat = {0};
    if (process_read_stat(process, &stat))
        subject->findings.name = stat.name;
    return subject;
}

static void open_ledger(struct heap_subject *subject)
{
    struct heap_findings *findings = &subject->findings;
    uint32_t labels =
        collector_labels(subject->books->collector, findings->pid, findings->name.text, NULL, NULL);
    subject->ledger =
        heap_ledger_create(subject->books, labels, ring_slot_count(subject->session->ring));
    subject->threads = thread_names_create(subject->process);
    findings->longest_pause = subject->session->longest_pause;
    findings->last.totals = totals_unavailable(subject->session->allocators);
    // A fresh agent has only a page or two of data.
    findings->first.resident = findings->last.resident = totals_resident(subject->process);
    subject->measured_at = clock_now();
}

struct heap_subject *heap_subject_attach(struct heap_books *books,
                                         const struct heap_options *options,
                                         const struct injector *injector, struct error *err)
{
    SCOPED(heap_subject_guard) struct heap_subject *subject = create(books, injector->process);
    subject->session = heap_session_prepare(space_of(subject), options, err);
    if (!subject->session)
        return NULL;
    subject->findings.runtime = runtime_heap_find(space_of(subject));
    if (!injector->sole) {
        subject->findings.first.totals = totals_unavailable(subject->session->allocators);
        read_totals(subject, *injector, &subject->findings.first.totals);
    }
    if (!heap_session_attach(subject->session, injector, err))
        return NULL;
    open_ledger(subject);
    return g_steal_pointer(&subject);
}

struct heap_subject *heap_subject_inherit(const struct heap_subject *parent, struct process *child)
{
    SCOPED(heap_subject_guard) struct heap_subject *subject = create(parent->books, child);
    subject->session = heap_session_inherit(parent->session, child);
    if (!subject->session)
        return NULL;
    subject->findings.runtime = parent->findings.runtime;
    subject->findings.first.totals = totals_unavailable(subject->session->allocators);
    open_ledger(subject);
    return g_steal_pointer(&subject);
}

bool heap_subject_drain(struct heap_subject *subject)
{
    struct collector *collector = subject->books->collector;
    struct ring *ring = subject->session->ring;
    if (!ring_fetch(ring, subject->books->fetched))
        return false;
    collector_begin_batch(collector);
    thread_names_begin_batch(subject->threads);
    uint64_t thread = UINT64_MAX;
    uint32_t labels = 0;
    for (struct heap_sample sample; ring_next(ring, &sample);) {
        struct unwound stack = collector_unwind(collector, subject->process, &sample.copy);
        if (heap_session_is_nested(subject->session, &stack)) {
            heap_ledger_discard(subject->ledger, &sample);
            continue;
        }
        if (sample.thread != thread || thread == UINT64_MAX)
            labels = collector_labels(collector, subject->findings.pid, subject->findings.name.text,
                                      thread_names_find(subject->threads, sample.thread), NULL);
        thread = sample.thread;
        heap_ledger_add(subject->ledger, collector_add(collector, subject->process, &stack).stack,
                        labels, &sample);
        subject->findings.samples++;
    }
    subject->findings.losses = ring_losses(ring);
    return true;
}

bool heap_subject_settle(struct heap_subject *subject, bool is_last)
{
    struct ring *ring = subject->session->ring;
    g_autofree uint64_t *live = g_malloc(ring_slot_count(ring) / 8);
    if (!ring_read_live(ring, live))
        return false;
    if (is_last)
        ring_stop(ring);
    if (is_last || clock_now() - subject->measured_at >= MEASURE_INTERVAL)
        measure(subject);
    if (!heap_subject_drain(subject))
        return false;
    subject->findings.attributed = heap_ledger_settle(subject->ledger, live);
    heap_session_review(subject->session);
    return true;
}

static void warn_of_new_allocators(struct heap_subject *subject)
{
    SCOPED(allocator_set_guard) struct allocator_set *now =
        allocator_set_find(space_of(subject), NULL);
    for (unsigned index = 0; now && index < now->entries->len; index++) {
        const struct allocator_entry *entry =
            &g_array_index(now->entries, struct allocator_entry, index);
        const struct allocator *allocator = entry->allocator;
        if (!allocator_set_holds(subject->session->allocators, allocator->image,
                                 entry->address - allocator->bias))
            warning_add("%s was loaded after the attach, and its own allocator was not hooked\n"
                        "attach again to include it",
                        image_path(allocator->image));
    }
}

bool heap_subject_detach(struct heap_subject *subject, const struct injector *injector,
                         struct error *err)
{
    struct heap_findings *findings = &subject->findings;
    // From here on, the injector notices an `exec`.
    if (!residence_is_there(subject->session->residence))
        return true;
    if (findings->first.totals.in_use != TOTAL_UNAVAILABLE)
        read_totals(subject, *injector, &findings->last.totals);
    bool detached = heap_session_detach(subject->session, injector, err);
    findings->longest_pause = subject->session->longest_pause;
    warn_of_new_allocators(subject);
    return detached;
}

void heap_subject_destroy(struct heap_subject *subject)
{
    if (!subject)
        return;
    heap_ledger_destroy(subject->ledger);
    thread_names_destroy(subject->threads);
    heap_session_destroy(subject->session);
    collector_forget(subject->books->collector, subject->process);
    process_unref(subject->process);
    g_free(subject);
}
