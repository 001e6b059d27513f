/* Any bytes as code, walked from their start and to a return. */
#include "fuzz.h"

#include "arch/code_walk.h"
#include "base/span.h"

#include <glib.h>

static size_t read_code(void *context, uint64_t address, uint8_t *buffer, size_t size)
{
    struct span code = span_from(*(struct span *)context, address);
    return span_read(code, 0, buffer, MIN(size, code.size)) ? MIN(size, code.size) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct code_walker *walker;
    walker = walker ? walker : code_walker_create();
    struct code_reader reader = {read_code, &(struct span){data, size}};
    struct frame_rule rule;
    if (code_walk_to_return(walker, reader, 0, size % 2, &rule))
        g_assert(rule.count >= 2 && rule.count <= ARCH_RULE_STEPS);
    if (size && code_walk_from_start(walker, reader, 0, size, size % 2, &rule))
        g_assert(rule.count >= 2 && rule.count <= ARCH_RULE_STEPS);
    return 0;
}
