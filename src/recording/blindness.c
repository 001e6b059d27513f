#include "recording/blindness.h"

#include "base/warning.h"

enum sight {
    SIGHT_NATIVE,
    SIGHT_NAMED_JIT,
    SIGHT_UNNAMED_JIT,
    SIGHT_LOOP,
};

struct place {
    enum sight sight;
    const struct language *language; // Of its loop or of its file, if that needs advice.
};

struct survey {
    const struct profile *profile;
    struct place *places;  // By location.
    GHashTable *processes; // The language of each PID, as any of its stacks shows it.
    const struct language *program;
};

static const struct language *if_advised(const struct language *language)
{
    return language && language->advice ? language : NULL;
}

static const struct language *language_of_mapping(const struct profile_mapping *mapping)
{
    return if_advised(mapping->image ? language_of_image(mapping->image) : NULL);
}

static struct place place_of(const struct profile *profile, const struct profile_location *location)
{
    const char *name =
        profile_function_at(profile, location->line[location->line_count - 1].function)->name;
    const struct language *loop = language_of_loop(name);
    return (struct place){loop                             ? SIGHT_LOOP
                          : location->kind != LOCATION_JIT ? SIGHT_NATIVE
                          : g_str_equal(name, FRAME_JIT)   ? SIGHT_UNNAMED_JIT
                                                           : SIGHT_NAMED_JIT,
                          loop};
}

/** A native function that merely has the name of some runtime's loop is none. */
static void confirm_languages(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    g_autoptr(GPtrArray) languages = g_ptr_array_new();
    for (uint32_t id = 0; id < profile->mappings->len; id++)
        g_ptr_array_add(languages,
                        (void *)(uintptr_t)language_of_mapping(profile_mapping_at(profile, id)));
    survey->program = languages->len && !profile->spans_processes ? languages->pdata[0] : NULL;
    for (uint32_t id = 0; id < profile->locations->len; id++) {
        const struct profile_location *location = profile_location_at(profile, id);
        struct place *place = &survey->places[id];
        if (location->kind != LOCATION_NATIVE || location->mapping == PROFILE_NONE)
            continue;
        const struct language *owner = languages->pdata[location->mapping];
        *place = (struct place){place->language == owner ? place->sight : SIGHT_NATIVE, owner};
    }
}

/** Returns false, having read no symbols, if the profile is all native code. */
static bool survey_begin(struct survey *survey, const struct profile *profile)
{
    *survey = (struct survey){profile, g_new(struct place, profile->locations->len),
                              g_hash_table_new(NULL, NULL)};
    bool has_runtime = false;
    for (uint32_t id = 0; id < profile->locations->len; id++) {
        survey->places[id] = place_of(profile, profile_location_at(profile, id));
        has_runtime |= survey->places[id].sight != SIGHT_NATIVE;
    }
    if (has_runtime)
        confirm_languages(survey);
    return has_runtime;
}

static void survey_clear(struct survey *survey)
{
    g_free(survey->places);
    g_hash_table_unref(survey->processes);
}

/** The innermost code of a runtime decides, and the runtime nearest to that owns it. */
static struct place judge_stack(const struct survey *survey, uint32_t id)
{
    const struct profile_stack *stack = profile_stack_at(survey->profile, id);
    struct place verdict = {0};
    bool is_settled = false, in_native_loop = false;
    for (uint32_t level = 0; level < stack->depth; level++) {
        uint32_t location = stack->location[level];
        const struct place *place = &survey->places[location];
        // CPython's trampolines name the loop that they call.
        if (in_native_loop && place->sight == SIGHT_NAMED_JIT)
            verdict.sight = SIGHT_NAMED_JIT;
        if (!verdict.sight && (verdict.sight = place->sight) == SIGHT_LOOP)
            in_native_loop = profile_location_at(survey->profile, location)->kind != LOCATION_JIT;
        if (place->language && !is_settled) {
            verdict.language = place->language;
            is_settled = verdict.sight;
        }
    }
    return verdict;
}

static void learn_process(struct survey *survey, uint32_t stack, pid_t pid)
{
    const struct language *language = judge_stack(survey, stack).language;
    if (language)
        g_hash_table_insert(survey->processes, GINT_TO_POINTER(pid), (void *)(uintptr_t)language);
}

static void count_stack(struct blindness *blindness, const struct survey *survey, uint32_t stack,
                        pid_t pid, const char *process, double samples)
{
    struct place verdict = judge_stack(survey, stack);
    if (verdict.sight == SIGHT_NATIVE)
        return;
    // A stack that ends in JIT code has no frame of its runtime.
    const struct language *language = verdict.language;
    language = language ? language : g_hash_table_lookup(survey->processes, GINT_TO_POINTER(pid));
    language = language ? language : survey->program;
    language = language ? language : if_advised(language_of_file(process ? process : ""));
    struct blind_language *tally = &blindness->language[language ? language - LANGUAGES : 0];
    *(verdict.sight == SIGHT_NAMED_JIT ? &tally->named
      : verdict.sight == SIGHT_LOOP    ? &tally->interpreted
                                       : &tally->unnamed) += samples;
    if (verdict.sight != SIGHT_NAMED_JIT)
        tally->pid = pid;
}

static pid_t pid_of(const struct profile *profile, const struct profile_sample *sample)
{
    const char *pid = profile_label_value(profile, sample->labels, LABEL_PID);
    return pid ? atoi(pid) : 0;
}

void blindness_add(struct blindness *blindness, const struct profile *profile)
{
    unsigned value = profile->kind == PROFILE_HEAP ? VALUE_ALLOC_SPACE : VALUE_TIME;
    blindness->samples += (double)profile_total(profile, value);
    SCOPED(survey_clear) struct survey survey;
    if (!survey_begin(&survey, profile))
        return;
    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        learn_process(&survey, sample->stack, pid_of(profile, sample));
    }
    for (uint32_t id = 0; id < profile->samples->len; id++) {
        const struct profile_sample *sample = profile_sample_at(profile, id);
        count_stack(blindness, &survey, sample->stack, pid_of(profile, sample),
                    profile_label_value(profile, sample->labels, LABEL_PROCESS),
                    (double)sample->value[value]);
    }
}

void blindness_warn(const struct blindness *blindness, enum profile_kind kind)
{
    // In wall time, a runtime's idle helper threads outnumber those that run the program.
    double least = blindness->samples * (kind == PROFILE_WALL ? 0.02 : 0.3);
    for (size_t index = 0; index < LANGUAGE_COUNT; index++) {
        const struct blind_language *tally = &blindness->language[index];
        double blind = tally->unnamed + tally->interpreted;
        if (blind <= least || blind <= tally->named)
            continue;
        g_autofree char *advice = language_advice(&LANGUAGES[index], tally->pid);
        warning_add(
            tally->unnamed >= tally->interpreted
                ? "%.0f%% of the stacks are in code from %s that has no names, shown as " FRAME_JIT
                  "\n%s"
                : "%.0f%% of the stacks are in the interpreter of %s, which hides the "
                  "program's own functions\n%s",
            100 * blind / blindness->samples, LANGUAGES[index].name, advice);
    }
}

void blindness_warn_of_dump(const struct thread_dump *dump)
{
    const struct dumped_thread *first = (const void *)dump->threads->data;
    const struct dumped_thread *end = first + dump->threads->len;
    struct blindness blindness = {dump->threads->len};
    SCOPED(survey_clear) struct survey survey;
    if (!survey_begin(&survey, dump->stacks))
        return;
    for (const struct dumped_thread *thread = first; thread < end; thread++) {
        if (thread->was_read)
            learn_process(&survey, thread->stack, thread->pid);
    }
    for (const struct dumped_thread *thread = first; thread < end; thread++) {
        if (thread->was_read)
            count_stack(&blindness, &survey, thread->stack, thread->pid, thread->process_name.text,
                        1);
    }
    blindness_warn(&blindness, PROFILE_WALL);
}
