/*
 * A walk tries the paths with the fewest calls first: after a call that never returns there may be
 * another block or another function, with another depth of stack.
 */
#include "arch/code_walk.h"

#include "instruction.h"
#include "machine.h"

#include <glib.h>

enum {
    BUDGET = 20000,      // Instructions.
    LONGEST_LEAF = 4096, // Bytes.
};

struct code_walker {
    GHashTable *visited;
};

struct path {
    uint64_t pc;
    struct machine machine;
};

struct call {
    uint64_t target, return_address;
};

struct walk {
    struct code_reader reader;
    uint64_t goal; // 0 when looking for a return.
    bool may_use_fp, found;
    struct frame_rule *rule;
    GArray *calls; // If not NULL, collects a struct call for each direct one.
    GQueue waiting;
    struct path in_switch; // At the last jump through a table, if its pc is not 0.
};

struct code_walker *code_walker_create(void)
{
    struct code_walker *walker = g_new(struct code_walker, 1);
    walker->visited = g_hash_table_new(NULL, NULL);
    return walker;
}

void code_walker_destroy(struct code_walker *walker)
{
    if (walker)
        g_hash_table_unref(walker->visited);
    g_free(walker);
}

/** `caller` has the registers as the function leaves them. */
static void note_rule(struct walk *walk, const struct value *caller, struct value pc)
{
    struct frame_rule rule = {0};
    if (!rule_add_value(&rule, ARCH_REG_SP, caller[ARCH_REG_SP]) ||
        !rule_add_value(&rule, ARCH_REG_PC, pc))
        return;
    for (int number = 0; number < MACHINE_REGISTERS; number++) {
        if (ARCH_PRESERVED_REGS >> number & 1)
            rule_add_preserved(&rule, number, caller[number]);
    }
    // The transfer stub returns into a function that may still have it there.
    if (caller[ARCH_REG_SP].kind == VALUE_LOADED &&
        value_equals(caller[ARCH_REG_LINK], value_at_start(ARCH_REG_LINK)))
        rule.kept |= 1U << ARCH_REG_LINK;
    *walk->rule = rule;
    walk->found = true;
}

/** Prefers the stack: another path may have changed the register, and a sleeper shows none. */
static struct value find_saved(const struct machine *machine, unsigned number, unsigned base)
{
    struct value original = value_at_start(number), sp = machine->reg[ARCH_REG_SP];
    for (unsigned index = 0; index < machine->store_count; index++) {
        struct store saved = machine->store[index];
        if (value_equals(saved.value, original) && value_is_on_stack(saved.address) &&
            !(value_is_on_stack(sp) && saved.address.offset < sp.offset))
            return (struct value){VALUE_LOADED, base,
                                  saved.address.offset - machine->reg[base].offset};
    }
    for (unsigned holder = ARCH_REG_SP; holder-- > 0;) {
        if (value_equals(machine->reg[holder], original))
            return value_at_start(holder);
    }
    return (struct value){VALUE_UNKNOWN};
}

static void note_goal(struct walk *walk, const struct machine *machine)
{
    unsigned base = walk->may_use_fp && value_is_on_stack(machine->reg[ARCH_REG_FP]) ? ARCH_REG_FP
                                                                                     : ARCH_REG_SP;
    if (!value_is_on_stack(machine->reg[base]))
        return;
    struct value caller[MACHINE_REGISTERS];
    for (unsigned number = 0; number < ARCH_REG_SP; number++)
        caller[number] = find_saved(machine, number, base);
    caller[ARCH_REG_SP] = value_plus(value_at_start(base), -machine->reg[base].offset);
    note_rule(walk, caller, caller[ARCH_REG_LINK]);
}

static struct path *copy_at(const struct path *path, uint64_t pc)
{
    struct path *copy = g_memdup2(path, sizeof *path);
    copy->pc = pc;
    return copy;
}

/** Compilers make tail calls through IP0 or IP1, or else just after restoring the link register. */
static bool is_tail_call(const struct machine *machine, unsigned through)
{
    return through == A64_IP0 || through == A64_IP1 ||
           machine->reg[ARCH_REG_LINK].kind == VALUE_LOADED;
}

/** Only the next function's prologue would save the link register again, or after a call. */
static bool has_strayed(const struct machine *machine, uint32_t word)
{
    bool is_pair = (word & 0xfe4003e0) == 0xa80003e0, is_single = (word & 0xfec003e0) == 0xf80003e0;
    bool saves_link = ((is_pair || is_single) && a64_field(word, 0, 5) == ARCH_REG_LINK) ||
                      (is_pair && a64_field(word, 10, 5) == ARCH_REG_LINK);
    return saves_link && (machine->reg[ARCH_REG_LINK].kind == VALUE_UNKNOWN ||
                          find_saved(machine, ARCH_REG_LINK, ARCH_REG_SP).kind == VALUE_LOADED);
}

/** Runs one instruction. Returns whether the path goes on at once. */
static bool advance(struct walk *walk, struct path *path)
{
    uint32_t word = 0;
    walk->reader.read(walk->reader.context, path->pc, (uint8_t *)&word, sizeof word);
    struct a64_branch branch = a64_branch(word, path->pc);
    struct machine *machine = &path->machine;
    uint64_t next = path->pc += A64_SIZE;
    switch (branch.flow) {
    case A64_NEXT:
        if (has_strayed(machine, word))
            return false;
        machine_run(machine, word);
        return true;
    case A64_JUMP_IF:
        g_queue_push_head(&walk->waiting, copy_at(path, branch.target));
        return true;
    case A64_CALL:
    case A64_CALL_REGISTER:
        if (walk->calls && branch.target)
            g_array_append_vals(walk->calls, &(struct call){branch.target, next}, 1);
        machine_call(machine);
        g_queue_push_tail(&walk->waiting, copy_at(path, next));
        return false;
    case A64_JUMP:
        path->pc = branch.target;
        break;
    case A64_JUMP_TO_REGISTER:
        if (!is_tail_call(machine, branch.reg))
            walk->in_switch = *path;
        else if (!walk->goal)
            note_rule(walk, machine->reg, machine->reg[ARCH_REG_LINK]);
        break;
    case A64_RETURN:
        if (!walk->goal)
            note_rule(walk, machine->reg, machine->reg[branch.reg]);
        break;
    default:
        break;
    }
    // No branch names the cases of a switch. One follows the jump, and others follow each other.
    // Only a function with a frame shows where it ends, by the next one's prologue.
    if (walk->in_switch.pc == next ||
        (walk->in_switch.pc && next <= walk->goal &&
         find_saved(&walk->in_switch.machine, ARCH_REG_LINK, ARCH_REG_SP).kind == VALUE_LOADED))
        g_queue_push_tail(&walk->waiting, copy_at(&walk->in_switch, next));
    return branch.flow == A64_JUMP;
}

static bool run(struct code_walker *walker, struct walk *walk, uint64_t pc, bool after_call)
{
    struct path first;
    machine_start(&first.machine);
    if (after_call)
        machine_call(&first.machine);
    g_queue_push_head(&walk->waiting, copy_at(&first, pc));
    for (struct path *path; (path = g_queue_pop_head(&walk->waiting)); g_free(path)) {
        while (!walk->found && g_hash_table_size(walker->visited) < BUDGET &&
               g_hash_table_add(walker->visited, GSIZE_TO_POINTER(path->pc))) {
            if (walk->goal && path->pc == walk->goal)
                note_goal(walk, &path->machine);
            else if (advance(walk, path))
                continue;
            break;
        }
    }
    g_hash_table_remove_all(walker->visited);
    return walk->found;
}

bool code_walk_to_return(struct code_walker *walker, struct code_reader reader, uint64_t pc,
                         bool after_call, struct frame_rule *rule)
{
    return run(walker, &(struct walk){reader, .rule = rule}, pc, after_call);
}

bool code_walk_from_start(struct code_walker *walker, struct code_reader reader, uint64_t start,
                          uint64_t pc, bool may_use_fp, struct frame_rule *rule)
{
    return run(walker, &(struct walk){reader, pc, may_use_fp, .rule = rule}, start, false);
}

bool code_walk_from_caller(struct code_walker *walker, struct code_reader reader, uint64_t caller,
                           uint64_t pc, struct frame_rule *rule)
{
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
    const uint64_t nowhere = 1;
    run(walker, &(struct walk){reader, nowhere, .calls = calls}, caller, false);
    unsigned matches = 0;
    for (unsigned index = 0; index < calls->len; index++) {
        struct call call = g_array_index(calls, struct call, index);
        struct frame_rule leaf;
        int64_t distance = (int64_t)(call.return_address - pc);
        if (pc - call.target >= LONGEST_LEAF || distance != (int32_t)distance ||
            !code_walk_from_start(walker, reader, call.target, pc, false, &leaf) ||
            leaf.step[RULE_STEP_PC].load)
            continue;
        *rule = leaf;
        rule->step[RULE_STEP_PC] =
            (struct rule_step){ARCH_REG_PC, ARCH_REG_PC, false, (int32_t)distance};
        matches++;
    }
    return matches == 1;
}
