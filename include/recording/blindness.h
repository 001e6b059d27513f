#pragma once

#include "profile/thread_dump.h"
#include "symbols/language.h"

/**
 * How much of a named profile is in JIT code without names or in an interpreter's loop, and whose
 * those are. It is judged from the profile alone, so the processes may have ended. Starts as zeros.
 */
struct blindness {
    double samples;
    struct blind_language {
        double unnamed, interpreted, named;
        pid_t pid; // One of its processes.
    } language[LANGUAGE_COUNT];
};

void blindness_add(struct blindness *blindness, const struct profile *profile);

/** Warns, with the advice that `doctor` gives, of each runtime that hides much of the profile. */
void blindness_warn(const struct blindness *blindness, enum profile_kind kind);

/** Both of the above. */
void blindness_warn_of_dump(const struct thread_dump *dump);
