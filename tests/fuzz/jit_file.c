/* Perf maps and jitdumps, which arrive in two pieces. */
#include "fuzz.h"

#include "base/clock.h"
#include "code/jit_file.h"

static void follow(const struct jit_format *format, struct span bytes)
{
    size_t half = bytes.size / 2;
    int fd = fuzz_file(bytes.bytes, half);
    struct jit_file *file = jit_file_open(fd, "fuzz", format, 0);
    jit_file_update(file, 0);
    g_assert(write(fd, bytes.bytes + half, bytes.size - half) >= 0);
    jit_file_update(file, clock_now());

    struct jit_record record;
    for (uint64_t at = 0;
         (record = format->parse(span_from(bytes, at), at)).kind < JIT_RECORD_UNFINISHED;
         at += record.length) {
        struct code_range range;
        if (!jit_file_at(file, record.start, record.time, &range))
            continue;
        g_assert(record.start - range.start < range.size);
        g_free(jit_file_name(file, &range));
    }
    jit_file_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    follow(&perf_map_format, (struct span){bytes, size});
    follow(&jitdump_format, (struct span){bytes, size});
    return 0;
}
