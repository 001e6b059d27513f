#pragma once

#include "base/span.h"

/* PLT stubs, of every CPU that we support: a profile may be named on another machine. */

struct plt_stub {
    uint64_t slot; // The address of the GOT entry that it jumps through.
    unsigned size; // 0 if there is no stub here.
};

/** Stubs start at a multiple of this. */
enum {
    PLT_ALIGNMENT = 8
};

/** Reads the stub that begins `code`, which is at `address`. `machine` is ELF's `e_machine`. */
struct plt_stub plt_decode(unsigned machine, struct span code, uint64_t address);
