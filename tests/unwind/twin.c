/* A library whose busy function is named by -DWORK. */
#include "../targets/target.h"

FRAME void WORK(int64_t rounds)
{
    BURN(rounds);
}

FRAME void work(int64_t rounds)
{
    WORK(rounds);
    NO_TAIL_CALL();
}
