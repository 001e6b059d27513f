#pragma once

#include "cli/top_screen.h"

/** Obeys the keys that are waiting. Returns false if one of them is to quit. */
bool top_read_keys(struct top_screen *screen, struct board *board);
