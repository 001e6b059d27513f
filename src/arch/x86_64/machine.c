#include "machine.h"

static const struct value UNKNOWN = {VALUE_UNKNOWN};

#define PARTS(number, a, b, c, d)                                                                  \
    [X86_REG_##a] = (number) + 1, [X86_REG_##b] = (number) + 1, [X86_REG_##c] = (number) + 1,      \
    [X86_REG_##d] = (number) + 1
#define NUMBERED(n) PARTS(n, R##n, R##n##D, R##n##W, R##n##B)

/** The DWARF number of the general register that `name` is or is part of, or -1. */
static int register_number(unsigned name)
{
    // clang-format off
    static const uint8_t number_plus_one[X86_REG_ENDING] = {
        PARTS(0, RAX, EAX, AX, AL), PARTS(1, RDX, EDX, DX, DL), PARTS(2, RCX, ECX, CX, CL),
        PARTS(3, RBX, EBX, BX, BL), PARTS(4, RSI, ESI, SI, SIL), PARTS(5, RDI, EDI, DI, DIL),
        PARTS(6, RBP, EBP, BP, BPL), PARTS(7, RSP, ESP, SP, SPL),
        NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11),
        NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
        [X86_REG_AH] = 1, [X86_REG_DH] = 2, [X86_REG_CH] = 3, [X86_REG_BH] = 4};
    // clang-format on
    return name < X86_REG_ENDING ? number_plus_one[name] - 1 : -1;
}

static struct value address_of(const struct machine *machine, const x86_op_mem *memory)
{
    int base = register_number(memory->base);
    if (base < 0 || memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
        return UNKNOWN;
    return value_plus(machine->reg[base], memory->disp);
}

struct value machine_operand(const struct machine *machine, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (struct value){VALUE_CONSTANT, 0, operand->imm};
    if (operand->size != sizeof(uint64_t))
        return UNKNOWN;
    if (operand->type == X86_OP_MEM)
        return machine_load(machine, address_of(machine, &operand->mem));
    int number = register_number(operand->reg);
    return number < 0 ? UNKNOWN : machine->reg[number];
}

static void assign(struct machine *machine, const cs_x86_op *operand, struct value value)
{
    if (operand->size != sizeof(uint64_t) && (operand->size != 4 || value.kind != VALUE_CONSTANT))
        value = UNKNOWN;
    if (operand->type == X86_OP_REG) {
        machine_set(machine, register_number(operand->reg), value);
        return;
    }
    // Room is short, and only a return address, a saved register or a change to one is of interest.
    struct value address = address_of(machine, &operand->mem);
    if (machine_find_store(machine, address) < machine->store_count ||
        value_equals(value, (struct value){VALUE_LOADED, ARCH_REG_SP, 0}) ||
        (value.kind == VALUE_SUM && value.offset == 0 &&
         ARCH_PRESERVED_REGS >> value.base % 64 & 1))
        machine_store(machine, address, value);
}

static void push(struct machine *machine, struct value value)
{
    machine_set(machine, ARCH_REG_SP, value_plus(machine->reg[ARCH_REG_SP], -8));
    machine_store(machine, machine->reg[ARCH_REG_SP], value);
}

static struct value pop(struct machine *machine)
{
    struct value value = machine_load(machine, machine->reg[ARCH_REG_SP]);
    machine_set(machine, ARCH_REG_SP, value_plus(machine->reg[ARCH_REG_SP], 8));
    return value;
}

static void leave(struct machine *machine)
{
    // HotSpot's stubs first restore every register, and the frame pointer to what it still is.
    struct value fp = machine->reg[ARCH_REG_FP];
    bool was_restored = fp.kind == VALUE_LOADED && fp.base == ARCH_REG_SP;
    machine_set(machine, ARCH_REG_SP, was_restored ? value_at_start(ARCH_REG_FP) : fp);
    machine_set(machine, ARCH_REG_FP, pop(machine));
}

static void add(struct machine *machine, const cs_x86_op *operand, bool negated)
{
    struct value amount = machine_operand(machine, &operand[1]), sum = UNKNOWN;
    if (amount.kind == VALUE_CONSTANT)
        sum = value_plus(machine_operand(machine, &operand[0]),
                         negated ? (int64_t) - (uint64_t)amount.offset : amount.offset);
    assign(machine, &operand[0], sum);
}

static void forget_written(struct machine *machine, csh decoder, const cs_insn *instruction)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(decoder, instruction, read, &read_count, written, &written_count);
    for (unsigned index = 0; index < written_count; index++)
        machine_set(machine, register_number(written[index]), UNKNOWN);
}

void machine_run(struct machine *machine, csh decoder, const cs_insn *instruction)
{
    const cs_x86_op *operand = instruction->detail->x86.operands;
    switch (instruction->id) {
    case X86_INS_PUSH:
        return push(machine, machine_operand(machine, operand));
    case X86_INS_PUSHFQ:
        return push(machine, UNKNOWN);
    case X86_INS_POP:
        return assign(machine, operand, pop(machine));
    case X86_INS_POPFQ:
        return (void)pop(machine);
    case X86_INS_LEAVE:
        return leave(machine);
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        return assign(machine, operand, machine_operand(machine, &operand[1]));
    case X86_INS_LEA:
        return assign(machine, operand, address_of(machine, &operand[1].mem));
    case X86_INS_ADD:
    case X86_INS_SUB:
        return add(machine, operand, instruction->id == X86_INS_SUB);
    case X86_INS_CALL:
        return machine_call(machine);
    case X86_INS_SYSCALL:
        return machine_set(machine, register_number(X86_REG_RAX), UNKNOWN);
    case X86_INS_RET:
    case X86_INS_TEST: // Capstone 4 takes some forms to write.
        return;
    default:
        return forget_written(machine, decoder, instruction);
    }
}
