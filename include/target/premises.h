#pragma once

#include "target/process.h"

/**
 * What was so when we began to plan a change to a process. Its addresses mean nothing after an
 * `exec`, and a seccomp filter that came later has not been judged.
 */
struct premises {
    uint64_t program; // Differs after each `exec`.
    int64_t filters;  // The most that a thread had.
};

struct premises premises_take(struct process *process);

MUST_CHECK bool premises_check_program(const struct premises *premises, struct process *process,
                                       struct error *err);

/** Whether both still hold for thread `tid`, or for all if it is 0. Only a held thread stays so. */
MUST_CHECK bool premises_check(const struct premises *premises, struct process *process, pid_t tid,
                               struct error *err);

/** The most seccomp filters that a thread has, which may be UNCOUNTED_FILTERS. */
int64_t premises_count_filters(struct process *process);
int64_t premises_count_filters_of(struct process *process, pid_t tid);
