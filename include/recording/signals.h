#pragma once

#include <stdbool.h>

/**
 * Blocks SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGTSTP and SIGWINCH, and returns a signalfd
 * that reads them; also blocks SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU and SIGXFSZ, and raises the soft
 * limit on descriptors. Call it once, before starting any thread.
 */
int signals_take_over(void);

/** Undoes `signals_take_over` in a child that is about to `exec`. Async-signal-safe. */
void signals_restore_for_exec(void);

/**
 * Lets SIGTERM, SIGHUP, SIGQUIT and SIGTSTP act again, once nothing is held any more. SIGINT
 * stays blocked, so that an impatient second Ctrl-C does not cost the profile.
 */
void signals_give_back(void);

struct received_signal {
    int number;         // 0 if none was waiting.
    bool from_terminal; // The terminal sent it to the whole foreground process group.
};

struct received_signal signals_read(int signal_fd);

/** Stops the sampler as SIGTSTP would have, and returns when it is continued. */
void signals_stop_self(void);
