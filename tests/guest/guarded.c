/* An allocator to preload. `malloc` signs its return address; `free` has a plain landing pad. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static volatile unsigned long calls;

void *malloc(size_t size)
{
    void *block = __libc_malloc(size);
    calls++;
    return block;
}

void free(void *block)
{
    calls++;
    __libc_free(block);
}
