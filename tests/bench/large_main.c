/* Runs each unit of the large C++ program in turn, until it is killed. */
#include "../targets/target.h"

static size_t (*units[1024])(void);
static size_t unit_count;

void add_unit(size_t (*work)(void));

void add_unit(size_t (*work)(void))
{
    units[unit_count++] = work;
}

int main(void)
{
    ready();
    for (size_t turn = 0;; turn++)
        units[turn % unit_count]();
}
