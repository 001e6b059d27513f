// Busy in a method, a lambda and a hidden function that are all inlined into `shop::Cart::run`.
#include <cstdio>
#include <sys/prctl.h>

#define INLINED __attribute__((always_inline))

namespace shop
{
namespace
{
volatile unsigned long sum;

INLINED inline void count()
{
    for (int round = 0; round < 1000000; round++)
        sum = sum + 1;
}
} // namespace

struct Cart {
    template <typename Step> INLINED static void each(Step step)
    {
        step();
    }
    __attribute__((noinline)) void run(int);
};

void Cart::run(int)
{
    each([]() INLINED { count(); });
}
} // namespace shop

int main(int argc, char **)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    std::puts("ready");
    std::fflush(stdout);
    for (;;)
        shop::Cart().run(argc);
}
