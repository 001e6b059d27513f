#include "profile/thread_dump.h"

void thread_dump_clear(struct thread_dump *dump)
{
    g_clear_pointer(&dump->stacks, profile_destroy);
    g_clear_pointer(&dump->threads, g_array_unref);
}
