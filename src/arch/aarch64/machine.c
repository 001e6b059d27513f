#include "machine.h"

#include "instruction.h"

static const struct value UNKNOWN = {VALUE_UNKNOWN};

enum {
    ZERO_REGISTER = 31, // Or the stack pointer, in a base or in an addition.
    AFTERWARDS = 1,     // The two ways of moving a base register.
    BEFOREHAND = 3,
};

static struct value get(const struct machine *machine, unsigned number)
{
    return number == ZERO_REGISTER ? (struct value){VALUE_CONSTANT} : machine->reg[number];
}

static void set(struct machine *machine, unsigned number, struct value value)
{
    if (number != ZERO_REGISTER)
        machine->reg[number] = value;
}

/** Room is short, and only a return address, a saved register or a change to one is of interest. */
static void store(struct machine *machine, struct value address, struct value value)
{
    const uint64_t wanted = ARCH_PRESERVED_REGS | UINT64_C(1) << ARCH_REG_LINK;
    if (machine_find_store(machine, address) < machine->store_count ||
        (value.kind == VALUE_SUM && value.offset == 0 && wanted >> value.base % 64 & 1))
        machine_store(machine, address, value);
}

struct access {
    unsigned count; // Of general registers.
    bool loads, is_64_bit;
    unsigned mode;
    int64_t offset;
};

static void run_access(struct machine *machine, uint32_t word, struct access access)
{
    unsigned base = a64_field(word, 5, 5);
    struct value moved = value_plus(machine->reg[base], access.offset);
    struct value address = access.mode == AFTERWARDS ? machine->reg[base] : moved;
    for (unsigned index = 0; index < access.count; index++) {
        unsigned number = a64_field(word, index ? 10 : 0, 5);
        if (access.loads)
            set(machine, number, access.is_64_bit ? machine_load(machine, address) : UNKNOWN);
        else
            store(machine, address, access.is_64_bit ? get(machine, number) : UNKNOWN);
        address = value_plus(address, access.is_64_bit ? 8 : 4);
    }
    if (access.mode == AFTERWARDS || access.mode == BEFOREHAND)
        machine_set(machine, (int)base, moved);
}

static void run_load_or_store(struct machine *machine, uint32_t word)
{
    unsigned size = word >> 30, operation = a64_field(word, 22, 2);
    bool is_vector = a64_field(word, 26, 1), prefetches = size == 3 && operation == 2;
    struct access one = {!is_vector && !prefetches, operation != 0, size == 3};
    if ((word & 0x3a000000) == 0x28000000) { // ldp, stp
        int64_t unit = is_vector ? 4 << size : size == 2 ? 8 : 4;
        run_access(machine, word,
                   (struct access){is_vector ? 0 : 2, operation & 1, size == 2,
                                   a64_field(word, 23, 2), a64_signed_field(word, 15, 7) * unit});
    } else if ((word & 0x3b000000) == 0x39000000) { // With a scaled offset.
        one.offset = a64_field(word, 10, 12) << size;
        run_access(machine, word, one);
    } else if ((word & 0x3b200000) == 0x38000000) { // With an offset in bytes.
        one.mode = a64_field(word, 10, 2);
        one.offset = a64_signed_field(word, 12, 9);
        run_access(machine, word, one);
    } else if (one.count && (one.loads || (word & 0x3b000000) == 0x18000000)) {
        set(machine, a64_field(word, 0, 5), UNKNOWN);
    }
}

static void add(struct machine *machine, uint32_t word, struct value amount, unsigned shift)
{
    uint64_t offset = (uint64_t)amount.offset << shift;
    struct value sum = value_plus(machine->reg[a64_field(word, 5, 5)],
                                  (int64_t)(a64_field(word, 30, 1) ? -offset : offset));
    machine_set(machine, (int)a64_field(word, 0, 5), amount.kind == VALUE_CONSTANT ? sum : UNKNOWN);
}

/** movz and movk. */
static void move_part(struct machine *machine, uint32_t word)
{
    unsigned number = a64_field(word, 0, 5), shift = 16 * a64_field(word, 21, 2);
    struct value value = get(machine, a64_field(word, 29, 1) ? number : ZERO_REGISTER);
    value.offset = (int64_t)(((uint64_t)value.offset & ~(UINT64_C(0xffff) << shift)) |
                             (uint64_t)a64_field(word, 5, 16) << shift);
    set(machine, number, value.kind == VALUE_CONSTANT ? value : UNKNOWN);
}

void machine_run(struct machine *machine, uint32_t word)
{
    if ((word & 0x0a000000) == 0x08000000)
        run_load_or_store(machine, word);
    else if ((word & 0xbf800000) == 0x91000000) // add or sub of a number
        add(machine, word, (struct value){VALUE_CONSTANT, 0, a64_field(word, 10, 12)},
            12 * a64_field(word, 22, 1));
    else if ((word & 0xbfe00000) == 0x8b200000) // add or sub of an extended register
        add(machine, word, get(machine, a64_field(word, 16, 5)), a64_field(word, 10, 3));
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) // mov
        set(machine, a64_field(word, 0, 5), get(machine, a64_field(word, 16, 5)));
    else if ((word & 0x5f800000) == 0x52800000)
        move_part(machine, word);
    else if ((word & 0xff80001f) == 0x9200001f || (word & 0xffe0f81f) == 0x0420501f) // and, addvl
        machine_set(machine, ARCH_REG_SP, UNKNOWN);
    else if (word == A64_SVC)
        set(machine, 0, UNKNOWN);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
             (word & 0xfff00000) == 0xd5300000) // Any other arithmetic; mrs
        set(machine, a64_field(word, 0, 5), UNKNOWN);
}
