#pragma once

#include "base/error.h"
#include "target/process.h"
#include "target/procfs.h"

/* What will and will not work here: the findings of `doctor`. No process is stopped or changed. */

enum diagnosis_level {
    DIAGNOSIS_OK,
    DIAGNOSIS_LIMITED, // A profile can be taken, but loses something.
    DIAGNOSIS_BLOCKED,
};

struct diagnosis {
    enum diagnosis_level level;
    const char *topic; // Static.
    char *text;
    char *remedy; // Lines; may be empty.
};

/** Each appends to an array of struct diagnosis from `checkup_create`. */
GArray *checkup_create(void);
PRINTF_LIKE(5, 6)
void checkup_add(GArray *checkup, enum diagnosis_level level, const char *topic, const char *remedy,
                 const char *format, ...);
void checkup_add_error(GArray *checkup, enum diagnosis_level level, const char *topic,
                       const struct error *err);

/** Examines the machine and our own rights. Returns false if no process can be attached to. */
bool checkup_machine(GArray *checkup);

/** Examines one process, and the machine as it bears on it. False if it cannot be attached to. */
bool checkup_process(GArray *checkup, pid_t pid);

/** The part of that about its code: runtime, symbols and heap. */
void checkup_code(GArray *checkup, struct process *process);

struct candidate {
    pid_t pid;
    struct task_stat stat;
    double cpus;         // In use just now.
    const char *runtime; // Static; may be empty.
};

/**
 * Returns a `struct candidate` for each process that can be attached to, busiest first, and counts
 * those that cannot. It watches them for a moment.
 */
GArray *checkup_candidates(unsigned *refused);
