/* ELF files: symbols, PLT stubs, compressed sections and DWARF. */
#include "fuzz.h"

#include "../name_all_code.h"
#include "code/symbol_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    // The sanitizer sees the end of these bytes, but not that of a mapped file.
    symbol_table_destroy(symbol_table_read(bytes, size));
    unsetenv("DEBUGINFOD_URLS");
    SCOPED(image_guard) struct image *image = image_open(fuzz_file(bytes, size), "/fuzz", NULL);
    if (image)
        profile_destroy(name_all_code(image, 64));
    return 0;
}
