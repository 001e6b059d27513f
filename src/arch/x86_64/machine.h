#pragma once

#include "arch/symbolic.h"

#include <capstone/capstone.h>

/** Does all that the instruction does to registers and stack, short of moving the pc. */
void machine_run(struct machine *machine, csh decoder, const cs_insn *instruction);

struct value machine_operand(const struct machine *machine, const cs_x86_op *operand);
