#pragma once

#include "target/tracer.h"

/*
 * A segment of code rarely fills its last page. The rest is executable and unused, so a stub fits
 * there with no system call in the target. Each stub has its own place, and stays for good: a
 * thread may be in it at any later time.
 */
enum padding_slot {
    PADDING_TRANSFER, // Up to 96 bytes.
    PADDING_WAIT,     // Up to 96 bytes.
    PADDING_CALL,     // Up to 320 bytes.
    PADDING_SLOTS,
};

/**
 * Puts `code` in its slot in a module that is never unloaded, unless it is there already.
 * Returns its address, which is a multiple of 16, or 0 if no module has room.
 */
uint64_t padding_place(const struct hold *hold, enum padding_slot slot, const uint8_t *code,
                       size_t size);

/** The address that `padding_place` last gave for `process`, or 0. An `exec` outdates it. */
uint64_t padding_last_address(struct process *process, enum padding_slot slot);

/** Whether `address` is where that slot would be in its page. */
bool padding_may_begin(enum padding_slot slot, uint64_t address);

/** Writes over the target's code, in aligned words, each one whole or not at all. */
MUST_CHECK bool padding_write_code(const struct hold *hold, uint64_t address, const uint8_t *code,
                                   size_t size);
