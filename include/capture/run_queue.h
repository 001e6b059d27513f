#pragma once

#include "capture/watch.h"

/** Where a runnable thread was when the tick came, as far as can be told with no stop. */
enum standing {
    STANDING_UNKNOWN,   // It may have had a CPU.
    STANDING_DISPLACED, // Our timer took its CPU, though another thread may have had that first.
    STANDING_QUEUED,
};

/** Call it just after reading the thread's position. */
enum standing run_queue_standing(struct watch *watch, struct watched_thread *thread);

/** The same from the scheduler's own notes, whatever they cost. Unknown if it is on another CPU. */
enum standing run_queue_standing_here(struct watch *watch, struct watched_thread *thread);
