/* Busy in `inner`, which is inlined into `middle`, which is inlined into `outer`. */
#include "target.h"

#define INLINED static inline __attribute__((always_inline))

INLINED void inner(void)
{
    BURN(1000000); // The line of inner.
}

INLINED void middle(void)
{
    inner(); // The line of middle.
}

FRAME static void outer(void)
{
    middle(); // The line of outer.
}

int main(void)
{
    ready();
    for (;;)
        outer();
}
