/* Large writes to a pipe, which a busy signal handler keeps interrupting. */
#include "target.h"

#include <sys/time.h>

static char buffer[8 << 20];

FRAME static void handler(int number)
{
    (void)number;
    BURN(3000000);
}

int main(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], buffer, 65536) > 0)
            continue;
        return 0;
    }
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    ready();
    while (write(ends[1], buffer, sizeof buffer) > 0)
        continue;
    return 1;
}
