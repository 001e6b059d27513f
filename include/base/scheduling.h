#pragma once

#include <stdbool.h>

/**
 * Asks that the calling thread wake on time, and then run at once though another thread has its
 * CPU. It needs no privilege. Returns false if the kernel, before Linux 6.12, ignores the request.
 */
bool scheduling_ask_for_promptness(void);
