#pragma once

#include "target/tracer.h"

/**
 * To a system call in progress, a ptrace stop looks like a signal: some waits fail with EINTR, and
 * long transfers return short. This makes the held thread take up such a call again when it is
 * released. A real signal's handler still interrupts the call as it would have. A setuid program
 * that lost its privilege by starting while we traced it is started again.
 *
 * It commits with one register write, and updates `hold` with what it did or left.
 */
void disturbance_repair(struct hold *hold);

/** Warns of what the repair left, for those who stop a thread too seldom to count it. */
void disturbance_warn(const struct hold *hold);
