#pragma once

#include "base/clock.h"
#include "capture/watch.h"

// A thread that runs on another CPU stops well within this.
#define PROMPT_STOP (60 * MICROSECOND)

/** Where a stopped thread was when the tick came. */
enum place {
    PLACE_OWN_CPU,
    PLACE_OUR_CPU, // We pushed it aside by waking.
    PLACE_QUEUE,   // Its stack shows where it was woken or preempted, not where it spends time.
    PLACE_ASLEEP,  // CPU mode: it ended its burst while our interrupt was on its way.
    PLACE_GONE,
};

/** How a thread came from our request to its stop. */
struct approach {
    enum place place;
    int64_t stopped_at; // When we learned of it.
    int64_t waited;     // For a CPU.
    int64_t worked;     // In a system call that went on in spite of the interrupt.
    bool is_evident;    // It came so promptly that its times were not read.
};

/** Call it as soon as the thread is held. It `came_at_once` if that was while we spun. */
struct approach approach_find(const struct watch *watch, const struct hold *hold,
                              bool came_at_once);

/** Returns how long the stop has cost the thread by `released_at`. */
int64_t approach_pause(const struct approach *approach, const struct stop_request *request,
                       int64_t released_at);
