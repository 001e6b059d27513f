#pragma once

#include "profile/thread_dump.h"

#include <stdio.h>

/** Writes the threads for people, those with the same stack together, leaf first. */
void thread_dump_write_text(const struct thread_dump *dump, bool lines, FILE *stream);

/** Writes an object for each process, with an object for each of its threads. */
void thread_dump_write_json(const struct thread_dump *dump, FILE *stream);
