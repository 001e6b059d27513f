/* Calls into libc through each kind of PLT stub, and has code that only a bare label names. */
#include "target.h"

__asm__(".text\n"
        ".globl bare_label\n"
        "bare_label: nop; nop; nop; nop\n"
        ".type sized, %function\n"
        "sized: nop\n"
        "label_inside: nop; nop; nop\n"
        ".size sized, . - sized\n"
        "nop; nop; nop; nop\n");

static int chosen(void)
{
    return 0;
}

static int (*choose(void))(void)
{
    return chosen;
}

static int picked(void) __attribute__((ifunc("choose")));

// Taking its address as well as calling it puts a function's stub in .plt.got.
void *volatile taken;

int main(void)
{
    taken = getppid;
    return (getppid() == getpid()) + picked();
}
