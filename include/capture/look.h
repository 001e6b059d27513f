#pragma once

#include "capture/watch.h"

/** Does what this tick calls for with an active thread, whose times have just been read. */
void look_at(struct watch *watch, struct watched_thread *thread);
