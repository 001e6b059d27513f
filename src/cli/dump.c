#include "recording/dump.h"
#include "base/descriptor.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/dump_heap.h"
#include "cli/message.h"
#include "formats/thread_dump.h"
#include "recording/signals.h"

#include <errno.h>

enum {
    OPTION_JSON = 0x400,
    OPTION_HEAP,
    OPTION_TRUST_SECCOMP,
    OPTION_LINES,
    OPTION_FULL_NAMES,
    OPTION_DEBUG_DIR,
    OPTION_SYSROOT
};

static const struct argp_option OPTIONS[] = {
    {"subprocesses", 's', NULL, 0, "Also dump its descendants"},
    {"heap", OPTION_HEAP, NULL, 0, "Show the allocator's totals instead, by an injected call"},
    {"trust-seccomp", OPTION_TRUST_SECCOMP, NULL, 0,
     "With --heap: inject the call although the target's seccomp filter cannot be checked"},
    {"json", OPTION_JSON, NULL, 0, "Write JSON"},
    {"output", 'o', "FILE", 0, "Write here instead of stdout"},
    {"lines", OPTION_LINES, NULL, 0, "Add file:line to frames"},
    {"full-names", OPTION_FULL_NAMES, NULL, 0,
     "Keep parameter lists, compiler suffixes and JIT tier marks"},
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Also look here for debug files, by build id"},
    {"sysroot", OPTION_SYSROOT, "DIR", 0, "Also look for binaries and debug files under this root"},
    {0},
};

struct dump_job {
    pid_t pid;
    bool subprocesses, json, heap, trust_seccomp;
    const char *path;
    struct symbolizer_options naming;
    struct thread_dump dump;
};

static error_t parse_dump(int key, char *argument, struct argp_state *state)
{
    struct dump_job *job = state->input;
    switch (key) {
    case 's':
        job->subprocesses = true;
        break;
    case OPTION_JSON:
        job->json = true;
        break;
    case OPTION_HEAP:
        job->heap = true;
        break;
    case OPTION_TRUST_SECCOMP:
        job->trust_seccomp = true;
        break;
    case ARGP_KEY_SUCCESS:
        if (job->heap && job->subprocesses)
            argp_error(state, "--heap shows one process: leave out -s");
        break;
    case 'o':
        job->path = g_str_equal(argument, "-") ? NULL : argument;
        break;
    case OPTION_LINES:
        job->naming.lines = true;
        break;
    case OPTION_FULL_NAMES:
        job->naming.full_names = true;
        break;
    case OPTION_DEBUG_DIR:
        argument_append(&job->naming.debug_dirs, argument);
        break;
    case OPTION_SYSROOT:
        argument_append(&job->naming.sysroots, argument);
        break;
    default:
        return argument_only_pid(key, argument, state, &job->pid);
    }
    return 0;
}

static void dump_job_clear(struct dump_job *job)
{
    thread_dump_clear(&job->dump);
    g_strfreev(job->naming.debug_dirs);
    g_strfreev(job->naming.sysroots);
}

static void print_dump(const void *content, FILE *stream)
{
    const struct dump_job *job = content;
    if (job->json)
        thread_dump_write_json(&job->dump, stream);
    else
        thread_dump_write_text(&job->dump, job->naming.lines, stream);
}

static int count_unread(const GArray *threads)
{
    int unread = 0;
    for (unsigned index = 0; index < threads->len; index++)
        unread += !g_array_index(threads, struct dumped_thread, index).was_read;
    return unread;
}

static int run_dump(int argc, char **argv)
{
    const struct argp argp = {
        OPTIONS, parse_dump, "PID",
        "Show every thread's name, state and stack, once. Sleeping threads are not woken."};
    SCOPED(dump_job_clear) struct dump_job job = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &job);
    SCOPED(descriptor_close) int signal_fd G_GNUC_UNUSED = signals_take_over();
    if (job.heap)
        return dump_heap(job.pid, job.trust_seccomp, job.json, job.path);

    struct error err;
    if (!destination_check(job.path, false, &err) ||
        !dump_take(job.pid, job.subprocesses, &job.naming, &job.dump, &err))
        return message_error(&err);
    signals_give_back();
    if (!destination_write(job.path, print_dump, &job, &err) && err.errnum != EPIPE)
        return message_error(&err);
    return count_unread(job.dump.threads) == (int)job.dump.threads->len ? STATUS_FAILED
                                                                        : STATUS_DONE;
}

static const struct command dump_command = {"dump", "PID", "Show every thread's stack, once", 30,
                                            run_dump};
REGISTER_COMMAND(dump_command);
