#pragma once

#include "cli/record_options.h"

enum session_result {
    SESSION_DONE,
    SESSION_FAILED,
    SESSION_NOT_STARTED,
};

/**
 * Records until the time is up, the target ends or a signal says so, then delivers the profile.
 * It prints what goes wrong. `signal_fd` is from `signals_take_over`.
 */
enum session_result session_record(const struct record_options *options, int signal_fd);

/** Waits for a launched command, passing signals on to it. Returns its status as a shell would. */
int session_await_command(const struct record_options *options, int signal_fd);
