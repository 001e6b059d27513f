#pragma once

#include "unwind/rule_book.h"

/*
 * Steps that go by the code and by frame pointers. Each is checked, and taken only if it cannot
 * have skipped a caller. On failure the cursor's registers stay as they were.
 */

/** For a frame without a table. `start` is that of a JIT function, or 0. */
enum step code_step(struct rule_book *book, struct cursor *cursor, uint64_t start);

/** For a frame whose table counts from a frame pointer that is not known. */
enum step code_step_without_fp(struct rule_book *book, struct cursor *cursor);

/** For a frame that called on another stack than its own. */
enum step code_step_across_stacks(struct rule_book *book, struct cursor *cursor);
