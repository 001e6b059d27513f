/*
 * A walk tries the paths with the fewest calls first: after a call that never returns there may be
 * another block or another function, with another depth of stack.
 */
#include "arch/code_walk.h"

#include "machine.h"

#include <glib.h>

enum {
    LONGEST_INSTRUCTION = 15,
    BUDGET = 20000, // Instructions.
    HOTSPOT_SENDER_SP = 13,
};

struct code_walker {
    csh decoder;
    cs_insn *instruction;
};

struct path {
    uint64_t pc;
    struct machine machine;
    struct value sp_at_call; // At the last one.
    bool has_popped;         // The last change of the stack pointer was no push.
    bool was_postponed;
};

/** How sure it is that a path has left its function. */
enum confidence {
    NO_EXIT,
    DOUBTFUL_EXIT,
    LIKELY_EXIT,
    SURE_EXIT,
};

struct walk {
    struct code_walker *walker;
    struct code_reader reader;
    GQueue waiting;
    GHashTable *visited;
    unsigned budget;
    uint64_t goal; // 0 when looking for a return.
    bool may_use_fp;
    enum confidence confidence;
    struct frame_rule *rule;
};

struct code_walker *code_walker_create(void)
{
    struct code_walker *walker = g_new0(struct code_walker, 1);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &walker->decoder) != CS_ERR_OK)
        g_error("Capstone was built without x86");
    cs_option(walker->decoder, CS_OPT_DETAIL, CS_OPT_ON);
    walker->instruction = cs_malloc(walker->decoder);
    return walker;
}

void code_walker_destroy(struct code_walker *walker)
{
    if (!walker)
        return;
    cs_free(walker->instruction, 1);
    cs_close(&walker->decoder);
    g_free(walker);
}

/** The path goes on at `pc` with `sp`, outside its function. */
static void note_exit(struct walk *walk, const struct path *path, struct value pc, struct value sp,
                      enum confidence confidence)
{
    if (walk->goal || pc.kind == VALUE_CONSTANT)
        return;
    // A frame is rarely that empty during a call; more often the call never returned.
    if (value_equals(value_plus(path->sp_at_call, 8), sp))
        confidence = DOUBTFUL_EXIT;
    // The return address was moved: V8 pops arguments below it, and HotSpot's adapters add some.
    if (pc.kind == VALUE_LOADED &&
        (sp.base >= ARCH_REG_COUNT ||
         (sp.kind == VALUE_SUM && sp.base == pc.base && sp.offset <= pc.offset)))
        sp = value_plus((struct value){VALUE_SUM, pc.base, pc.offset}, 8);
    struct frame_rule rule = {0};
    if (confidence <= walk->confidence || !rule_add_value(&rule, ARCH_REG_SP, sp) ||
        !rule_add_value(&rule, ARCH_REG_PC, pc))
        return;
    for (int number = 0; number < MACHINE_REGISTERS; number++) {
        if (ARCH_PRESERVED_REGS >> number & 1)
            rule_add_preserved(&rule, number, path->machine.reg[number]);
    }
    *walk->rule = rule;
    walk->confidence = confidence;
}

static void note_return(struct walk *walk, const struct path *path, int64_t popped,
                        enum confidence confidence)
{
    struct value sp = path->machine.reg[ARCH_REG_SP];
    note_exit(walk, path, machine_load(&path->machine, sp), value_plus(sp, 8 + popped), confidence);
}

/**
 * HotSpot's interpreter moves its return address, builds a frame, and then only dispatches. The
 * frame begins with the caller's stack pointer and a zero.
 */
static void note_interpreter_frame(struct walk *walk, const struct path *path)
{
    const struct machine *machine = &path->machine;
    struct value fp = machine->reg[ARCH_REG_FP];
    if (!value_equals(value_plus(fp, -16), machine->reg[ARCH_REG_SP]) ||
        !value_equals(machine_load(machine, value_plus(fp, -16)), (struct value){VALUE_CONSTANT}) ||
        !value_equals(machine_load(machine, value_plus(fp, -8)), value_at_start(HOTSPOT_SENDER_SP)))
        return;
    struct path leaving = *path;
    leaving.machine.reg[ARCH_REG_FP] = machine_load(machine, fp);
    note_exit(walk, &leaving, machine_load(machine, value_plus(fp, 8)),
              value_at_start(HOTSPOT_SENDER_SP), SURE_EXIT);
}

/** Where the value that `number` had at the start is now, given a register on the stack. */
static struct value find_saved(const struct machine *machine, unsigned number, unsigned base)
{
    if (value_equals(machine->reg[number], value_at_start(number)))
        return machine->reg[number];
    for (const struct store *each = machine->store; each < machine->store + machine->store_count;
         each++) {
        if (value_equals(each->value, value_at_start(number)) && value_is_on_stack(each->address))
            return (struct value){VALUE_LOADED, base,
                                  each->address.offset - machine->reg[base].offset};
    }
    return (struct value){VALUE_UNKNOWN};
}

static void note_goal(struct walk *walk, const struct machine *machine)
{
    unsigned base = walk->may_use_fp && value_is_on_stack(machine->reg[ARCH_REG_FP]) ? ARCH_REG_FP
                                                                                     : ARCH_REG_SP;
    walk->budget = 0;
    if (!value_is_on_stack(machine->reg[base]))
        return;
    *walk->rule = (struct frame_rule){0};
    frame_rule_add(walk->rule, ARCH_REG_SP, (int)base, false, 8 - machine->reg[base].offset);
    frame_rule_add(walk->rule, ARCH_REG_PC, (int)base, true, -machine->reg[base].offset);
    for (unsigned number = 0; number < MACHINE_REGISTERS; number++) {
        if (ARCH_PRESERVED_REGS >> number & 1)
            rule_add_preserved(walk->rule, (int)number, find_saved(machine, number, base));
    }
    walk->confidence = SURE_EXIT;
}

static void postpone(struct walk *walk, const struct path *path)
{
    struct path *later = g_memdup2(path, sizeof *path);
    later->was_postponed = true;
    g_queue_push_tail(&walk->waiting, later);
}

/** Whether `target` is the last word that was popped, or was loaded along with the stack pointer.
 */
static bool is_popped_return(struct value target, struct value sp)
{
    struct value slot = {VALUE_SUM, target.base, target.offset};
    return target.kind == VALUE_LOADED &&
           (target.base == ARCH_REG_SP || target.base == ARCH_REG_FP) &&
           (sp.kind == VALUE_LOADED || value_equals(value_plus(slot, 8), sp));
}

/** Returns whether the path goes on. */
static bool jump(struct walk *walk, struct path *path, const cs_x86_op *operand)
{
    struct value target = machine_operand(&path->machine, operand);
    if (target.kind == VALUE_CONSTANT) {
        path->pc = (uint64_t)target.offset;
        return true;
    }
    // Far from the pc, it is as likely a runtime's jump to an exception handler.
    enum confidence confidence =
        path->has_popped && !path->was_postponed ? LIKELY_EXIT : DOUBTFUL_EXIT;
    struct value sp = path->machine.reg[ARCH_REG_SP];
    if (operand->type == X86_OP_REG && path->has_popped && is_popped_return(target, sp))
        note_exit(walk, path, target, sp, confidence);
    // A tail call, or a switch, one of whose cases usually follows.
    note_return(walk, path, 0, confidence);
    if (!path->has_popped)
        postpone(walk, path);
    return false;
}

/** Moves the pc as the instruction does. Returns whether the path goes on at once. */
static bool branch(struct walk *walk, struct path *path, const cs_insn *instruction)
{
    const cs_x86 *detail = &instruction->detail->x86;
    switch (instruction->id) {
    case X86_INS_RET:
        note_return(walk, path, detail->op_count ? detail->operands[0].imm : 0, SURE_EXIT);
        return false;
    case X86_INS_CALL:
        path->sp_at_call = path->machine.reg[ARCH_REG_SP];
        path->has_popped = false;
        postpone(walk, path);
        return false;
    case X86_INS_JMP:
        return jump(walk, path, detail->operands);
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD2:
        return false;
    default:
        if (cs_insn_group(walk->walker->decoder, instruction, CS_GRP_JUMP)) {
            struct path *taken = g_memdup2(path, sizeof *path);
            taken->pc = (uint64_t)detail->operands[0].imm;
            g_queue_push_head(&walk->waiting, taken);
        }
        return true;
    }
}

static bool advance(struct walk *walk, struct path *path)
{
    if (walk->goal && path->pc == walk->goal)
        note_goal(walk, &path->machine);
    if (!walk->budget || !g_hash_table_add(walk->visited, GSIZE_TO_POINTER(path->pc)))
        return false;
    walk->budget--;
    uint8_t bytes[LONGEST_INSTRUCTION];
    const uint8_t *code = bytes;
    size_t size = walk->reader.read(walk->reader.context, path->pc, bytes, sizeof bytes);
    cs_insn *instruction = walk->walker->instruction;
    // Zeros decode, but they are padding.
    if (!cs_disasm_iter(walk->walker->decoder, &code, &size, &path->pc, instruction) ||
        (bytes[0] == 0 && bytes[1] == 0))
        return false;
    struct value before = path->machine.reg[ARCH_REG_SP];
    machine_run(&path->machine, walk->walker->decoder, instruction);
    struct value after = path->machine.reg[ARCH_REG_SP];
    if (!value_equals(before, after))
        path->has_popped = after.base == before.base && after.kind == before.kind
                               ? after.offset > before.offset
                               : after.base < ARCH_REG_COUNT || path->has_popped;
    if (instruction->id == X86_INS_PUSH)
        note_interpreter_frame(walk, path);
    return branch(walk, path, instruction);
}

static bool run(struct walk *walk, uint64_t pc, bool after_call)
{
    struct path first = {.pc = pc};
    machine_start(&first.machine);
    if (after_call)
        first.sp_at_call = value_at_start(ARCH_REG_SP);
    g_queue_push_head(&walk->waiting, g_memdup2(&first, sizeof first));
    walk->visited = g_hash_table_new(NULL, NULL);
    for (struct path *path; (path = g_queue_pop_head(&walk->waiting)); g_free(path)) {
        while (walk->confidence != SURE_EXIT && advance(walk, path))
            continue;
    }
    g_hash_table_unref(walk->visited);
    return walk->confidence != NO_EXIT;
}

bool code_walk_to_return(struct code_walker *walker, struct code_reader reader, uint64_t pc,
                         bool after_call, struct frame_rule *rule)
{
    struct walk walk = {walker, reader, .budget = BUDGET, .rule = rule};
    return run(&walk, pc, after_call);
}

bool code_walk_from_start(struct code_walker *walker, struct code_reader reader, uint64_t start,
                          uint64_t pc, bool may_use_fp, struct frame_rule *rule)
{
    struct walk walk = {walker,      reader, .budget = BUDGET, .goal = pc, .may_use_fp = may_use_fp,
                        .rule = rule};
    return run(&walk, start, false);
}

bool code_walk_from_caller(struct code_walker *walker, struct code_reader reader, uint64_t caller,
                           uint64_t pc, struct frame_rule *rule)
{
    (void)walker, (void)reader, (void)caller, (void)pc, (void)rule; // There is no link register.
    return false;
}
