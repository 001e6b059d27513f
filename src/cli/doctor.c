#include "base/quantity.h"
#include "base/text.h"
#include "base/warning.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "recording/checkup.h"

#include <errno.h>
#include <stdlib.h>

struct examination {
    GArray *checkup;
    GArray *candidates; // Or NULL.
    unsigned refused;
};

static error_t parse_doctor(int key, char *argument, struct argp_state *state)
{
    return key == ARGP_KEY_NO_ARGS ? 0 : argument_only_pid(key, argument, state, state->input);
}

static void print_diagnosis(const struct diagnosis *diagnosis, FILE *stream)
{
    static const char *const LEVELS[] = {"ok", "limited", "BLOCKED"};
    g_autofree char *text = text_printable(diagnosis->text);
    fprintf(stream, "%-8s %-8s %s\n", LEVELS[diagnosis->level], diagnosis->topic, text);
    g_auto(GStrv) hints = g_strsplit(diagnosis->remedy, "\n", -1);
    for (char **line = hints; *line; line++) {
        g_autofree char *hint = text_printable(*line);
        fprintf(stream, "%18shint: %s\n", "", hint);
    }
}

static void print_candidates(const GArray *candidates, unsigned refused, FILE *stream)
{
    fprintf(stream, "\n%8s %6s %8s %10s  %-16s %s\n", "PID", "CPU%", "THREADS", "MEMORY", "NAME",
            "RUNTIME");
    for (unsigned index = 0; index < candidates->len; index++) {
        const struct candidate *each = &g_array_index(candidates, struct candidate, index);
        g_autofree char *name = text_printable(each->stat.name.text);
        fprintf(stream, "%8d %6.0f %8d %10s  %-*s%s\n", each->pid, 100 * each->cpus,
                each->stat.threads, quantity_bytes(each->stat.resident_bytes).text,
                *each->runtime ? 17 : 0, name, each->runtime);
    }
    fprintf(stream, "\n%u can be attached to, and %u cannot; `sampler doctor PID` tells more\n",
            candidates->len, refused);
}

static void print_examination(const void *content, FILE *stream)
{
    const struct examination *examination = content;
    for (unsigned index = 0; index < examination->checkup->len; index++)
        print_diagnosis(&g_array_index(examination->checkup, struct diagnosis, index), stream);
    if (examination->candidates)
        print_candidates(examination->candidates, examination->refused, stream);
}

/** What a recording would warn of, such as a refused perf map, is a finding here. */
static void add_warnings(GArray *checkup)
{
    for (char *warning; (warning = warning_take()); g_free(warning)) {
        char *hints = warning;
        const char *text = strsep(&hints, "\n");
        checkup_add(checkup, DIAGNOSIS_LIMITED, "files", hints, "%s", text);
    }
}

static int run_doctor(int argc, char **argv)
{
    const struct argp argp = {
        .parser = parse_doctor,
        .args_doc = "[PID]",
        .doc = "Say what will and will not work here and for this process, and how to mend it. "
               "With no PID, list the processes that can be attached to, busiest first. No process "
               "is stopped or changed.\vThe exit status is 1 if an attach would fail.",
    };
    pid_t pid = 0;
    argp_parse(&argp, argc, argv, 0, NULL, &pid);
    unsetenv("DEBUGINFOD_URLS"); // Looking must not download a debug file for each library.

    g_autoptr(GArray) checkup = checkup_create();
    struct examination examination = {checkup};
    bool can_attach = pid ? checkup_process(checkup, pid) : checkup_machine(checkup);
    g_autoptr(GArray) candidates = examination.candidates =
        can_attach && !pid ? checkup_candidates(&examination.refused) : NULL;
    add_warnings(checkup);
    struct error err;
    if (!destination_write(NULL, print_examination, &examination, &err) && err.errnum != EPIPE)
        return message_error(&err);
    return can_attach ? STATUS_DONE : STATUS_FAILED;
}

static const struct command doctor_command = {
    "doctor", "[PID]", "Say what will work here, and how to mend the rest", 90, run_doctor};
REGISTER_COMMAND(doctor_command);
