#include "recording/coverage.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/warning.h"
#include "symbols/function_name.h"

#include <string.h>

enum fate {
    NAMED,
    UNNAMED,
    TRUNCATED,
    UNSAMPLED
};

static enum fate fate_of(const struct profile *profile, const struct profile_location *location)
{
    const char *name =
        profile_function_at(profile, location->line[location->line_count - 1].function)->name;
    if (location->kind == LOCATION_MARK && strcmp(name, FRAME_TRUNCATED) == 0)
        return TRUNCATED;
    if (location->kind == LOCATION_MARK && strcmp(name, FRAME_UNSAMPLED) == 0)
        return UNSAMPLED;
    return function_name_is_unnamed(name) ? UNNAMED : NAMED;
}

void coverage_add(struct coverage *coverage, const struct profile *profile)
{
    blindness_add(&coverage->blindness, profile);
    g_autofree uint8_t *fates = g_malloc(profile->locations->len + 1);
    for (uint32_t id = 0; id < profile->locations->len; id++)
        fates[id] = (uint8_t)fate_of(profile, profile_location_at(profile, id));

    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        const struct profile_stack *stack = profile_stack_at(profile, sample->stack);
        double frames[UNSAMPLED + 1] = {0}, count = (double)sample->value[0];
        for (uint32_t level = 0; level < stack->depth; level++)
            frames[fates[stack->location[level]]]++;
        coverage->stacks += count;
        coverage->truncated_stacks += count * frames[TRUNCATED];
        coverage->frames += count * (frames[NAMED] + frames[UNNAMED]);
        coverage->unnamed_frames += count * frames[UNNAMED];
        if (profile->kind != PROFILE_HEAP) {
            coverage->time += sample->value[VALUE_TIME];
            coverage->unsampled_time += frames[UNSAMPLED] > 0 ? sample->value[VALUE_TIME] : 0;
        }
    }
}

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

void coverage_summarize(const struct coverage *coverage, enum profile_kind kind,
                        struct summary *summary)
{
    double truncated = percent(coverage->truncated_stacks, coverage->stacks);
    double unnamed = percent(coverage->unnamed_frames, coverage->frames);
    summary_add_figure(summary, "stacks_truncated", coverage->truncated_stacks);
    summary_add_figure(summary, "frames", coverage->frames);
    summary_add_figure(summary, "frames_unnamed", coverage->unnamed_frames);
    summary_add_line(summary,
                     "stacks cut short: %.0f (%.2f%%); frames without a name: %.0f (%.2f%%)",
                     coverage->truncated_stacks, truncated, coverage->unnamed_frames, unnamed);
    blindness_warn(&coverage->blindness, kind);
    if (kind == PROFILE_HEAP)
        return;

    enum {
        FEW_SAMPLES = 100
    };
    if (coverage->stacks > 0 && coverage->stacks < FEW_SAMPLES)
        summary_add_line(summary, "with so few samples, a share may be 10 points off or more; "
                                  "record for longer, or raise --rate");
    double unsampled = percent((double)coverage->unsampled_time, (double)coverage->time);
    summary_add_figure(summary, "profiled_seconds", (double)coverage->time / SECOND);
    summary_add_figure(summary, "unsampled_seconds", (double)coverage->unsampled_time / SECOND);
    summary_add_line(summary, "%s time: %s, of which no sample placed %.1f%%",
                     kind == PROFILE_CPU ? "CPU" : "thread", quantity_time(coverage->time).text,
                     unsampled);
    if (unsampled > 25 && coverage->unsampled_time > 100 * MILLISECOND)
        warning_add(
            "%.0f%% of the time is %s: it went to threads or processes too brief to catch, or "
            "passed while the sampler could not look\nunless the rate gave way, a higher --rate "
            "catches more of them",
            unsampled, FRAME_UNSAMPLED);
}
