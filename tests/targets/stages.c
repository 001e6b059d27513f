/*
 * A job of three stages that take turns: stages PARSE_MS PLAN_MS RENDER_MS. Each takes that much
 * CPU time in all. Its stages allocate too, and `render` keeps what it gets.
 */
#include "target.h"

enum {
    TURNS = 100
};

static void *volatile block;

#define STAGE(name, bytes, keeps)                                                                  \
    FRAME static void name(int64_t end)                                                            \
    {                                                                                              \
        block = malloc(bytes);                                                                     \
        if (!(keeps))                                                                              \
            free(block);                                                                           \
        while (time_on(CLOCK_THREAD_CPUTIME_ID) < end)                                             \
            BURN(50000);                                                                           \
    }

STAGE(parse, 3000, false)
STAGE(plan, 2000, false)
STAGE(render, 10000, true)

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    int64_t end = time_on(CLOCK_THREAD_CPUTIME_ID);
    for (int turn = 0; turn < TURNS; turn++) {
        parse(end += atol(argv[1]) * 1000000 / TURNS);
        plan(end += atol(argv[2]) * 1000000 / TURNS);
        render(end += atol(argv[3]) * 1000000 / TURNS);
    }
    return 0;
}
