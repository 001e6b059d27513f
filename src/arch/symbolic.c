#include "arch/symbolic.h"

static const struct value UNKNOWN = {VALUE_UNKNOWN};

struct value value_plus(struct value value, int64_t offset)
{
    if (value.kind == VALUE_LOADED && offset)
        return UNKNOWN;
    value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)offset);
    return value;
}

void machine_start(struct machine *machine)
{
    *machine = (struct machine){.next_base = ARCH_REG_COUNT};
    for (unsigned number = 0; number < MACHINE_REGISTERS; number++)
        machine->reg[number] = value_at_start(number);
}

void machine_set(struct machine *machine, int number, struct value value)
{
    // Pushes and pops still pair up on a stack pointer that was aligned or moved by a variable.
    if (number == ARCH_REG_SP && value.kind == VALUE_UNKNOWN)
        value = (struct value){VALUE_SUM, machine->next_base++, 0};
    if (number >= 0)
        machine->reg[number] = value;
}

void machine_call(struct machine *machine)
{
    for (int number = 0; number < MACHINE_REGISTERS; number++) {
        if (number != ARCH_REG_SP && !(ARCH_PRESERVED_REGS >> number & 1))
            machine->reg[number] = UNKNOWN;
    }
}

unsigned machine_find_store(const struct machine *machine, struct value address)
{
    unsigned index = 0;
    while (index < machine->store_count && !value_equals(machine->store[index].address, address))
        index++;
    return index;
}

struct value machine_load(const struct machine *machine, struct value address)
{
    unsigned index = machine_find_store(machine, address);
    if (index < machine->store_count)
        return machine->store[index].value;
    if (address.kind != VALUE_SUM || address.base >= ARCH_REG_COUNT)
        return UNKNOWN;
    return (struct value){VALUE_LOADED, address.base, address.offset};
}

void machine_store(struct machine *machine, struct value address, struct value value)
{
    unsigned index = machine_find_store(machine, address);
    if (address.kind != VALUE_SUM)
        return;
    if (index == MACHINE_STORES)
        index--;
    else if (index == machine->store_count)
        machine->store_count++;
    machine->store[index] = (struct store){address, value};
}

bool value_is_on_stack(struct value value)
{
    return value.kind == VALUE_SUM && value.base == ARCH_REG_SP && value.offset <= 0 &&
           value.offset >= INT32_MIN;
}

bool rule_add_value(struct frame_rule *rule, int target, struct value value)
{
    bool is_usable = (value.kind == VALUE_SUM || value.kind == VALUE_LOADED) &&
                     value.base < ARCH_REG_COUNT && value.offset == (int32_t)value.offset;
    if (is_usable)
        frame_rule_add(rule, target, (int)value.base, value.kind == VALUE_LOADED, value.offset);
    return is_usable;
}

void rule_add_preserved(struct frame_rule *rule, int number, struct value value)
{
    if (value_equals(value, value_at_start((unsigned)number)))
        rule->kept |= 1U << number;
    else
        rule_add_value(rule, number, value);
}
