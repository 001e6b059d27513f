#pragma once

#include "unwind/rule_book.h"

/**
 * What is known of a runtime's own function by its raw name, since neither its tables nor its code
 * tell: RULING_ROOT, RULING_STACK_SWITCH, or RULING_NONE for any other.
 */
enum ruling_kind runtime_ruling(const char *name);
