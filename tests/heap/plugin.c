/* A library that is loaded after the attach. */
#include "cue.h"

void leak_in_library(void)
{
    for (int call = 0; call < 100; call++)
        escape(malloc(100));
}
