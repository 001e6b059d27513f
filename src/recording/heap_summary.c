#include "recording/heap_summary.h"

#include "base/quantity.h"
#include "base/warning.h"

#include <inttypes.h>
#include <math.h>

enum {
    NOTICEABLE = 2 << 20 // Less than this is within the slack of allocators and stacks.
};

/** How one program's memory changed, in bytes. */
struct change {
    int64_t attributed, resident, anonymous;
    bool has_totals;
    int64_t in_use, free;
};

static struct change change_of(const struct heap_findings *findings)
{
    const struct heap_reading *first = &findings->first, *last = &findings->last;
    return (struct change){
        llround(MIN(findings->attributed, PROFILE_MAX_MAGNITUDE / 4)),
        last->resident.total - first->resident.total,
        last->resident.anonymous - first->resident.anonymous,
        first->totals.in_use != TOTAL_UNAVAILABLE && last->totals.in_use != TOTAL_UNAVAILABLE,
        last->totals.in_use - first->totals.in_use,
        last->totals.free - first->totals.free,
    };
}

static struct quantity_text signed_bytes(int64_t bytes)
{
    struct quantity_text text;
    g_snprintf(text.text, sizeof text.text, "%c%s", bytes < 0 ? '-' : '+',
               quantity_bytes(ABS(bytes)).text);
    return text;
}

static void explain_gap(struct summary *summary, const struct heap_findings *findings,
                        struct change change)
{
    int64_t explained = MAX(change.attributed, change.has_totals ? change.in_use : 0);
    int64_t gap = change.anonymous - explained;
    if (gap < NOTICEABLE || gap < explained)
        return;
    struct quantity_text amount = quantity_bytes(gap);
    if (change.has_totals && change.free > gap / 2) {
        summary_add_line(
            summary,
            "%s of the growth was freed, and the allocator keeps it: fragmentation, or a peak",
            amount.text);
        summary_add_line(summary, "next: --value alloc_space shows who allocated it; with glibc, "
                                  "try MALLOC_ARENA_MAX=2 or malloc_trim");
    } else if (findings->runtime) {
        summary_add_line(
            summary, "%s of the growth did not come from the allocator: it is most likely in %s",
            amount.text, findings->runtime->place);
        summary_add_line(summary, "next: %s", findings->runtime->next_step);
    } else {
        summary_add_line(summary,
                         "%s of the growth is in no new block: it may be mmap, thread stacks, "
                         "%solder blocks that were first touched now",
                         amount.text, change.has_totals ? "or " : "memory that was freed, or ");
        summary_add_line(summary,
                         "next: compare `pmap -x %d` now and later to see which mapping grows",
                         findings->pid);
    }
}

static void add_comparison(struct summary *summary, const struct heap_findings *findings,
                           bool name_process)
{
    struct change change = change_of(findings);
    summary_add_figure(summary, "attributed_bytes", (double)change.attributed);
    summary_add_figure(summary, "rss_growth_bytes", (double)change.resident);
    if (change.has_totals)
        summary_add_figure(summary, "allocator_growth_bytes", (double)change.in_use);
    g_autofree char *whose =
        name_process ? g_strdup_printf(" of %s (%d)", findings->name.text, findings->pid)
                     : g_strdup("");
    g_autofree char *total =
        change.has_totals
            ? g_strdup(signed_bytes(change.in_use).text)
            : g_strdup_printf("unavailable (%s)", *findings->no_totals
                                                      ? findings->no_totals
                                                      : "it takes an attach and its detach");
    summary_add_line(summary,
                     "growth%s: %s attributed to stacks; %s's total %s; resident memory %s", whose,
                     signed_bytes(change.attributed).text, findings->last.totals.allocator, total,
                     signed_bytes(change.resident).text);

    if (change.has_totals && change.attributed > NOTICEABLE / 2 &&
        change.in_use < change.attributed / 2)
        summary_add_line(
            summary, "the total grew less, as blocks from before the attach were freed: a stack "
                     "that only replaces those, like a cache, levels off in a longer recording");
    if (change.has_totals && change.in_use > 2 * change.attributed + NOTICEABLE)
        summary_add_line(
            summary,
            "the total grew by more than was attributed: the allocator rounds small blocks up and "
            "caches freed ones, and calls that were inlined into a stripped program are not seen");
    explain_gap(summary, findings, change);
}

static void add_losses(struct summary *summary, struct ring_losses losses, uint64_t sample_bytes)
{
    summary_add_figure(summary, "heap_samples_dropped",
                       (double)(losses.dropped + losses.untracked));
    summary_add_line(summary, "heap samples dropped: %" PRIu64, losses.dropped + losses.untracked);
    if (losses.dropped)
        warning_add(
            "%" PRIu64
            " heap samples, of about %s, were dropped: they came faster than they could be read\n"
            "the profile lacks them; %s",
            losses.dropped, quantity_bytes((int64_t)losses.dropped_bytes).text,
            sample_bytes ? "raise --sample-bytes" : "give the sampler more CPU time");
    if (losses.untracked)
        warning_add("%" PRIu64
                    " heap samples were dropped from the in-use values, since too many were live\n"
                    "raise --sample-bytes",
                    losses.untracked);
    if (losses.thinned)
        warning_add(
            "at times the heap was sampled more coarsely than --sample-bytes asks, to keep up; "
            "the values allow for that");
}

static int64_t interest(const struct heap_findings *findings)
{
    struct change change = change_of(findings);
    return MAX(change.attributed, change.anonymous);
}

void heap_summary_add(struct summary *summary, const struct heap_roster *roster,
                      struct symbolizer *symbolizer)
{
    g_autoptr(GArray) all = g_array_copy(roster->findings);
    for (unsigned index = 0; index < roster->subjects->len; index++)
        g_array_append_val(all, ((struct heap_subject *)roster->subjects->pdata[index])->findings);
    if (all->len == 0)
        return;

    const struct heap_findings *first = &g_array_index(all, struct heap_findings, 0),
                               *chief = first;
    struct ring_losses losses = {0};
    int64_t pause = 0, agent_bytes = 0;
    for (const struct heap_findings *each = first; each < first + all->len; each++) {
        chief = interest(each) > interest(chief) ? each : chief;
        losses.dropped += each->losses.dropped;
        losses.dropped_bytes += each->losses.dropped_bytes;
        losses.untracked += each->losses.untracked;
        losses.thinned |= each->losses.thinned;
        pause = MAX(MAX(pause, each->longest_pause),
                    MAX(each->first.totals.duration, each->last.totals.duration));
        agent_bytes = MAX(agent_bytes, each->agent_bytes);
    }
    heap_summary_add_stacks(summary, &roster->books, symbolizer, all->len > 1);
    add_comparison(summary, chief, all->len > 1);
    add_losses(summary, losses, roster->options.sample_bytes);
    summary_add_figure(summary, "pause_max_us", (double)pause / MICROSECOND);
    summary_add_figure(summary, "agent_bytes", (double)agent_bytes);
    summary_add_line(summary, "cost to the target: a longest pause of %s, %s of memory",
                     quantity_time(pause).text, quantity_bytes(agent_bytes).text);
    if (roster->books.accounts->len == 0 && !losses.dropped)
        warning_add(
            "the heap profile is empty: nothing was allocated with %s's functions meanwhile\n"
            "it counts from the attach; `sampler dump PID --heap` gives the totals from before",
            chief->last.totals.allocator);
}
