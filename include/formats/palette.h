#pragma once

#include "analysis/view.h"

/* The colours of a flame graph on white, as 0xRRGGBB. */

/** The colour of a kind of frame, in a shade that `name` picks unless it is NULL. */
uint32_t palette_frame(enum frame_kind kind, const char *name);

/** From blue at -1 to red at 1; grey at 0. */
uint32_t palette_change(double strength);

const char *palette_kind_name(enum frame_kind kind);
