#pragma once

#include "arch/frame_rule.h"

/** The code on either side of what may be a return address. What cannot be read is zeros. */
struct return_site {
    uint64_t pc;
    uint8_t before[16], after[16];
};

/** Whether a call precedes the site. `target` is 0 unless the instruction holds it. */
bool arch_follows_call(const struct return_site *site, uint64_t *target);

/** Whether the site is in the trampoline that signal handlers return to. */
bool arch_is_signal_return(const struct return_site *site);

/** Where a signal frame keeps a register, from the stack pointer in that trampoline. */
uint64_t arch_signal_frame_offset(int number);

/** Whether code returns here though no call precedes: HotSpot's interpreter pushes such sites. */
bool arch_is_interpreter_return(const struct return_site *site);

/** Where that interpreter keeps its caller's stack pointer, given its frame pointer. */
uint64_t arch_interpreter_sender_slot(uint64_t fp);

/** Finds the last prologue of a method that HotSpot has compiled. Returns NULL if there is none. */
const uint8_t *arch_last_hotspot_prologue(const uint8_t *code, size_t size);

/** Whether the site follows the first call of a thread that `clone` has just made. */
bool arch_is_thread_start(const struct return_site *site);

/** The rule of a frame that keeps a frame pointer. */
struct frame_rule arch_frame_pointer_rule(void);
