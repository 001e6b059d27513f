#pragma once

#include "capture/watch.h"

/* Sampling a thread by stopping it. None of these removes a thread or a process. */

/** Interrupts the thread for a sample that stands for `time`, and takes it if it comes quickly. */
void stop_request(struct watch *watch, struct watched_thread *thread, int64_t time,
                  enum stop_reason reason);

/** Samples and releases the threads that have stopped by now. Call it often: they are waiting. */
void stop_serve_ready(struct watch *watch);

/** Serves stops until `deadline`, or until none is awaited. */
void stop_serve_until(struct watch *watch, int64_t deadline);

/** Leaves alone, for a growing time, a thread that the kernel denied us, and warns. */
void stop_note_denial(struct watch *watch, struct watched_thread *thread, int errnum);
