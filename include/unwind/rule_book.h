#pragma once

#include "unwind/cursor.h"

/** Works out how to leave the frame at an address, and remembers it, in a fixed amount of memory.
 */
struct rule_book;

/** Where a rule comes from. */
enum rule_source {
    FROM_TABLES,
    FROM_RETURN,      // The code between the pc and a return.
    FROM_START,       // The code between the function's start and the pc.
    FROM_START_BY_SP, // The same, without the frame pointer.
    FROM_CALLER,      // The code of a leaf's caller, which `start` then gives.
};

enum ruling_kind {
    RULING_NONE,
    RULING_RULE,
    // These come only from the tables.
    RULING_ROOT,
    RULING_EXPRESSION,
    RULING_SIGNAL_RETURN,
    RULING_STACK_SWITCH, // Only the frame pointer leads back.
};

struct ruling {
    enum ruling_kind kind;
    struct frame_rule rule;
};

struct rule_book *rule_book_create(void);

/** Accepts NULL. */
void rule_book_destroy(struct rule_book *book);

/**
 * The ruling for the cursor's frame, which lives until the next call. `start` is where the
 * function begins in the process, or 0 for where its image says.
 */
const struct ruling *rule_book_consult(struct rule_book *book, const struct cursor *cursor,
                                       enum rule_source source, uint64_t start);
