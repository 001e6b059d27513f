#pragma once

#include "arch/symbolic.h"

/** Does what the instruction, which is no branch, does to the registers and the stack. */
void machine_run(struct machine *machine, uint32_t word);
