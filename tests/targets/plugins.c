/*
 * plugins A B MICROSECONDS_A MICROSECONDS_B
 *
 * Loads library A, works in it under `with_a`, unloads it, and does the same with B, for ever.
 * With PLUGINS_NAMESPACE set, it uses `dlmopen`.
 * On SIGUSR1 it stays busy in `resting`, with the library loaded.
 */
#include "target.h"

#include <dlfcn.h>

static volatile sig_atomic_t told_to_rest;

static void rest(int number)
{
    told_to_rest = number;
}

FRAME static void resting(void)
{
    puts("resting");
    fflush(stdout);
    for (;;)
        BURN(1000);
}

static inline __attribute__((always_inline)) void use(const char *path, const char *microseconds)
{
    static bool is_ready;
    void *library = getenv("PLUGINS_NAMESPACE") ? dlmopen(LM_ID_NEWLM, path, RTLD_LAZY)
                                                : dlopen(path, RTLD_LAZY);
    REQUIRE(library);
    void (*work)(int64_t) = dlsym(library, "work");
    if (!is_ready)
        ready();
    is_ready = true;
    int64_t duration = atoll(microseconds) * 1000, end = duration ? now() + duration : 0;
    do {
        work(duration ? 100000 : 1);
        if (told_to_rest)
            resting();
    } while (end && now() < end);
    dlclose(library);
}

FRAME static void with_a(char **argv)
{
    use(argv[1], argv[3]);
    NO_TAIL_CALL();
}

FRAME static void with_b(char **argv)
{
    use(argv[2], argv[4]);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    signal(SIGUSR1, rest);
    for (;;) {
        with_a(argv);
        with_b(argv);
    }
}
