#pragma once

#include "unwind/cursor.h"

/** Has libunwind step over a frame whose unwind table takes DWARF expressions. */
struct expression_stepper;

struct expression_stepper *expression_stepper_create(void);

/** Accepts NULL. */
void expression_stepper_destroy(struct expression_stepper *stepper);

/** `cursor` is in an image. On failure its registers stay as they were. */
enum step expression_step(struct expression_stepper *stepper, struct cursor *cursor);
