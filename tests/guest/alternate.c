/*
 * A handler on an alternate stack cuts each call, and leaves rubbish where its first argument was.
 * It also raises a signal that is ignored, which stops a traced thread just as the handler returns.
 */
#include "../targets/target.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/time.h>

static char untouched[32 << 20], filled[sizeof untouched];

static void *handle(void)
{
    raise(SIGURG);
    return untouched;
}

static void interrupt_soon(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
}

int main(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_handler = (void *)handle, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    interrupt_soon();
    REQUIRE(recv(ends[0], filled, 1, 0) == -1 && errno == EINTR);
    REQUIRE(getrandom(filled, sizeof filled, 0) > 0);
    static const char zeros[64];
    REQUIRE(memcmp(untouched + sizeof untouched - sizeof zeros, zeros, sizeof zeros) == 0);
    return 0;
}
