/* An interposer that we know nothing of, and that passes calls on to glibc. */
#include "cue.h"

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);

static volatile unsigned long calls;

FRAME static void *through_a_helper(size_t size)
{
    return escape(__libc_malloc(size));
}

void *malloc(size_t size)
{
    return ++calls % 2 ? __libc_malloc(size) : through_a_helper(size);
}

void *calloc(size_t count, size_t size)
{
    return escape(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return __libc_realloc(block, size);
}

void free(void *block)
{
    __libc_free(block);
}
