#include "cli/input.h"

#include "analysis/merge.h"
#include "formats/read.h"

bool input_read(const struct output *output, char *const *paths, unsigned count,
                struct input *input, struct error *err)
{
    struct symbolizer_options naming = output_naming(output);
    SCOPED(symbolizer_guard) struct symbolizer *symbolizer = symbolizer_create(&naming);
    SCOPED(merge_guard) struct merge *merge = merge_create();
    for (unsigned i = 0; i < count; i++) {
        struct profile *profile = read_profile_file(paths[i], err);
        if (!profile)
            return false;
        symbolizer_name(symbolizer, profile);
        if (!merge_add(merge, profile, read_name(paths[i]), err))
            return false;
    }
    input->profile = merge_finish(merge, err);
    return input->profile && output_select(output, input->profile, &input->selection, err);
}

void input_clear(struct input *input)
{
    selection_clear(&input->selection);
    g_clear_pointer(&input->profile, profile_destroy);
}

void input_check_paths(const struct argp_state *state, char *const *paths, unsigned count)
{
    unsigned from_stdin = 0;
    for (unsigned i = 0; i < count; i++)
        from_stdin += g_strcmp0(paths[i], "-") == 0;
    if (from_stdin > 1)
        argp_error(state, "standard input can be read only once: give `-` for one file at most");
}
