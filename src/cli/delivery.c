#include "cli/delivery.h"

#include "base/descriptor.h"
#include "cli/destination.h"
#include "cli/file_pattern.h"
#include "cli/message.h"
#include "recording/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>

static char *path_of(const struct record_options *options, unsigned sequence)
{
    const char *path = output_path(options->output);
    return path && options->every ? file_pattern_expand(path, sequence, options->recording.pid)
                                  : g_strdup(path);
}

bool delivery_check(const struct record_options *options, struct error *err)
{
    g_autofree char *path = path_of(options, 1);
    if (!output_check(options->output, options->recording.mode, path, err))
        return false;
    return !options->stats_path || destination_check(options->stats_path, false, err) ||
           fail(err, err->errnum, "give another place to --stats", "%s", err->cause);
}

bool delivery_has_interim(const struct record_options *options)
{
    return options->every || output_replaces(output_path(options->output));
}

/** Saves a profile that could not be delivered, here or in the folder for temporary files. */
static void rescue(const struct record_options *options, const struct profile *profile)
{
    const char *folders[] = {".", g_get_tmp_dir()};
    for (size_t index = 0; index < G_N_ELEMENTS(folders); index++) {
        g_autofree char *path =
            g_strdup_printf("%s/sampler-%d-XXXXXX%s", folders[index], options->recording.pid,
                            output_extension(options->output));
        SCOPED(descriptor_close) int reserved =
            g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (reserved < 0)
            continue;
        struct error err;
        if (output_write(options->output, profile, path, &err)) {
            message_note("the profile is saved in %s", path);
            return;
        }
        unlink(path);
    }
    message_note("the profile could not be saved anywhere else either");
}

/** Whether stdout is a pipe that has no reader, or loses it within `milliseconds`. */
static bool reader_is_gone(int milliseconds)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode) &&
           poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, milliseconds) > 0;
}

static bool write_profile(struct delivery *delivery, const struct profile *profile,
                          bool interrupted)
{
    // A reader that Ctrl-C is killing may still take a small profile, and die with it.
    enum {
        TIME_TO_DIE_MILLISECONDS = 300
    };
    const struct record_options *options = delivery->options;
    g_autofree char *path = path_of(options, ++delivery->files_written);
    struct error err;
    if (!path && reader_is_gone(interrupted ? TIME_TO_DIE_MILLISECONDS : 0))
        fail(&err, 0, NULL, "the program that was to read the profile has ended");
    else if (output_write(options->output, profile, path, &err) ||
             (err.errnum == EPIPE && !interrupted))
        return true; // A reader such as `head` may stop when it has enough.
    message_error(&err);
    rescue(options, profile);
    return false;
}

bool delivery_interim(struct delivery *delivery, struct recording *recording)
{
    const struct record_options *options = delivery->options;
    SCOPED(profile_guard) struct profile *profile =
        recording_snapshot(recording, options->every ? SNAPSHOT_RESTART : SNAPSHOT_KEEP);
    if (options->every)
        return write_profile(delivery, profile, false);
    // The final write has all of this too, and may yet succeed.
    struct error err;
    if (!output_write(options->output, profile, output_path(options->output), &err))
        message_error(&err);
    return true;
}

static void print_figures(const void *content, FILE *stream)
{
    const GArray *figures = content;
    json_auto_t *object = json_object();
    for (unsigned index = 0; index < figures->len; index++) {
        const struct figure *figure = &g_array_index(figures, struct figure, index);
        bool is_whole = figure->value == floor(figure->value) && fabs(figure->value) < 0x1p62;
        json_object_set_new(object, figure->key,
                            is_whole ? json_integer((json_int_t)figure->value)
                                     : json_real(figure->value));
    }
    json_dumpf(object, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', stream);
}

bool delivery_final(struct delivery *delivery, struct recording *recording, bool interrupted)
{
    const struct record_options *options = delivery->options;
    SCOPED(profile_guard) struct profile *profile = recording_snapshot(recording, SNAPSHOT_RESTART);
    SCOPED(summary_guard) struct summary *summary = recording_summarize(recording, profile);
    for (unsigned index = 0; index < summary->lines->len; index++)
        profile_add_comment(profile, summary->lines->pdata[index]);
    // Writing may block for good on a full pipe. With `run`, signals are still the command's.
    if (!options->recording.launch)
        signals_give_back();
    bool delivered = write_profile(delivery, profile, interrupted);

    for (unsigned index = 0; !options->quiet && index < summary->lines->len; index++)
        message_note("%s", (const char *)summary->lines->pdata[index]);
    message_warnings();
    struct error err;
    if (options->stats_path &&
        !destination_write(options->stats_path, print_figures, summary->figures, &err)) {
        message_error(&err);
        return false;
    }
    return delivered;
}
