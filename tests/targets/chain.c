/* Busy in main, outer, middle and inner: for argv[1] seconds, or until it is killed. */
#include "target.h"

FRAME static void inner(void)
{
    BURN(1000000);
}

FRAME static void middle(void)
{
    inner();
    NO_TAIL_CALL();
}

FRAME static void outer(void)
{
    middle();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    int64_t end = argc > 1 ? now() + (int64_t)(atof(argv[1]) * 1e9) : 0;
    ready();
    while (argc == 1 || now() < end)
        outer();
    return 0;
}
