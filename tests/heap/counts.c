/*
 * Allocates in every way that there is, each from a function of its own, and prints for each:
 * NAME ALLOC_OBJECTS ALLOC_SPACE INUSE_OBJECTS INUSE_SPACE. As C++, it also uses the operators.
 * With the argument `now`, it waits for no cue and exits with its blocks in use.
 */
#include "cue.h"

#include <malloc.h>

enum {
    CALLS = 60,
    KEPT = 20,
};

// Taken before any attach, so they bypass every table of the loader's.
static void *(*volatile saved_malloc)(size_t) = malloc;
static void (*volatile saved_free)(void *) = free;
static volatile size_t too_much = (size_t)1 << 60;

static void *aligned_by_posix(size_t alignment, size_t size)
{
    void *block;
    REQUIRE(posix_memalign(&block, alignment, size) == 0);
    return block;
}

static void *free_it(void *block)
{
    free(block);
    return NULL;
}

FRAME static void elsewhere_free_on_thread(void *block)
{
    pthread_join(start_thread(free_it, block), NULL);
}

FRAME static void elsewhere_move(void *block)
{
    free(escape(realloc(block, 100000)));
}

FRAME static void *elsewhere_malloc(size_t size)
{
    return escape(malloc(size));
}

static void *survive_failed_realloc(size_t size)
{
    void *block = escape(malloc(size));
    REQUIRE(!realloc(escape(block), too_much) && !malloc(too_much) && !calloc(too_much, too_much));
    return block;
}

FRAME static void *allocate_only_here(void *(*allocate)(void))
{
    return escape(allocate());
}

#define WAY(name, bytes, allocation, release)                                                      \
    FRAME static void *by_##name(void)                                                             \
    {                                                                                              \
        const size_t size = (bytes);                                                               \
        return escape(allocation);                                                                 \
    }                                                                                              \
    static void try_##name(void)                                                                   \
    {                                                                                              \
        const size_t size = (bytes);                                                               \
        for (int call = 0; call < CALLS; call++) {                                                 \
            void *block = allocate_only_here(by_##name);                                           \
            REQUIRE(block);                                                                        \
            if (call >= KEPT)                                                                      \
                release;                                                                           \
        }                                                                                          \
        printf("by_%s %d %zu %d %zu\n", #name, CALLS, size *CALLS, KEPT, size *KEPT);              \
    }

// clang-format off
#define C_WAYS(X) \
    X(malloc, 24, malloc(size), free(block)) \
    X(malloc_0, 0, malloc(size), free(block)) \
    X(malloc_large, 300000, malloc(size), free(block)) \
    X(calloc, 120, calloc(size / 8, 8), free(block)) \
    X(realloc_null, 72, realloc(escape(NULL), size), free(block)) \
    X(realloc, 5000, realloc(elsewhere_malloc(16), size), free(block)) \
    X(realloc_in_place, 900, realloc(elsewhere_malloc(1000), size), free(block)) \
    X(reallocarray, 96, reallocarray(escape(NULL), size / 4, 4), free(block)) \
    X(memalign, 200, memalign(256, size), free(block)) \
    X(memalign_small, 40, memalign(16, size), free(block)) \
    X(aligned_alloc, 512, aligned_alloc(64, size), free(block)) \
    X(posix_memalign, 88, aligned_by_posix(128, size), free(block)) \
    X(posix_memalign_small, 56, aligned_by_posix(8, size), free(block)) \
    X(valloc, 700, valloc(size), free(block)) \
    X(strdup, 6, strdup((char *)escape((void *)&"12345"[6 - size])), free(block)) \
    X(saved_pointers, 64, saved_malloc(size), saved_free(block)) \
    X(freed_on_thread, 48, malloc(size), elsewhere_free_on_thread(block)) \
    X(freed_by_realloc, 80, malloc(size), elsewhere_move(block)) \
    X(failed_realloc, 104, survive_failed_realloc(size), free(block))

#ifdef __cplusplus
#include <new>
static const std::align_val_t WIDE{128};
using std::nothrow;
#define OPERATOR_WAYS(X) \
    X(new, 32, operator new(size), operator delete(block)) \
    X(new_large, 70000, operator new(size), operator delete(block, size)) \
    X(new_sized, 40, operator new(size), operator delete(block, size)) \
    X(new_nothrow, 48, operator new(size, nothrow), operator delete(block, nothrow)) \
    X(new_aligned, 256, operator new(size, WIDE), operator delete(block, WIDE)) \
    X(new_aligned_sized, 384, operator new(size, WIDE), operator delete(block, size, WIDE)) \
    X(new_aligned_nothrow, 128, operator new(size, WIDE, nothrow), operator delete(block, WIDE, nothrow)) \
    X(array, 56, operator new[](size), operator delete[](block)) \
    X(array_sized, 64, operator new[](size), operator delete[](block, size)) \
    X(array_nothrow, 72, operator new[](size, nothrow), operator delete[](block, nothrow)) \
    X(array_aligned, 512, operator new[](size, WIDE), operator delete[](block, WIDE)) \
    X(array_aligned_sized, 640, operator new[](size, WIDE), operator delete[](block, size, WIDE)) \
    X(array_aligned_nothrow, 768, operator new[](size, WIDE, nothrow), operator delete[](block, WIDE, nothrow))
#else
#define OPERATOR_WAYS(X)
#endif
// clang-format on

C_WAYS(WAY)
OPERATOR_WAYS(WAY)
#define TRY(name, ...) try_##name();

__attribute__((constructor)) FRAME static void before_main(void)
{
    escape(malloc(1234));
}

int main(int argc, char **argv)
{
    bool at_once = argc > 1 && strcmp(argv[1], "now") == 0;
    block_cues();
    ready();
    if (at_once || await_cue()) {
        C_WAYS(TRY)
        OPERATOR_WAYS(TRY)
        say("done");
    }
    while (!at_once && await_cue()) {
    }
    return 0;
}
