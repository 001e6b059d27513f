/* Go's function table, with the input standing for each of its parts. */
#include "fuzz.h"

#include "code/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct span all = {bytes, size};
    struct go_table table = {size / 32, 0, 1, size % 2, all, all, all, all, all, all};
    struct source_frames frames;
    for (uint64_t index = 0; index < table.function_count; index++) {
        struct symbol function = go_table_function(&table, index);
        go_table_frames(&table, function.start + function.size / 2, &frames);
        for (unsigned depth = 0; depth < frames.count; depth++)
            g_assert(*frames.frame[depth].name && strlen(frames.frame[depth].file) < size);
    }
    return 0;
}
