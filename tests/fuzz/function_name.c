/* Linkage names and the names that runtimes give their code. */
#include "fuzz.h"

#include "base/attributes.h"
#include "symbols/function_name.h"
#include "symbols/jit_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *raw = fuzz_text(bytes, size);
    g_free(function_name_tidy(raw, false));
    g_free(function_name_tidy(raw, true));
    function_name_is_unnamed(raw);
    SCOPED(jit_name_clear) struct jit_name name = jit_name_parse(raw);
    g_assert(name.function && name.file);
    return 0;
}
