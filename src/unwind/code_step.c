#include "unwind/code_step.h"

#include <glib.h>

enum {
    SEARCH_BYTES = 16384, // How far above the stack pointer a return address is looked for.
    SEARCH_PROOFS = 8,    // How many of those that are found get a walk.
    LARGEST_FRAME = 8 << 20,
    ENTRY_BYTES = 80, // How long the code at a program's entry point is.
};

/** `target` is the function that was called, or 0 if the code does not say. */
static bool is_return_address(const struct cursor *cursor, uint64_t pc, uint64_t *target)
{
    struct return_site site;
    return cursor_read_site(cursor, pc, &site) &&
           (arch_follows_call(&site, target) || arch_is_interpreter_return(&site) ||
            arch_is_signal_return(&site));
}

static bool is_entry_point(const struct cursor *cursor, uint64_t pc)
{
    struct code_region region = address_space_peek(cursor->space, pc, cursor->copy->time);
    return region.image && pc - region.bias == image_view(region.image)->header.e_entry;
}

/** Whether `pc` is where a program, its loader or a thread begins. */
static bool is_outermost(const struct cursor *cursor, uint64_t pc)
{
    struct code_region region = address_space_peek(cursor->space, pc, cursor->copy->time);
    struct return_site site;
    return region.image &&
           (pc - region.bias - image_view(region.image)->header.e_entry < ENTRY_BYTES ||
            (cursor_read_site(cursor, pc, &site) && arch_is_thread_start(&site)));
}

/** HotSpot's interpreter puts its locals between its frame and that of a compiled caller. */
static void skip_interpreter_locals(const struct cursor *cursor, struct cursor *caller)
{
    uint64_t slot = arch_interpreter_sender_slot(cursor->regs.value[ARCH_REG_FP]), sender_sp;
    if (address_space_runs_hotspot(cursor->space) &&
        stack_copy_read(cursor->copy, slot, &sender_sp) &&
        sender_sp - cursor_sp(caller) < SEARCH_BYTES)
        caller->regs.value[ARCH_REG_SP] = sender_sp;
}

/** A frame that gcc has realigned holds a copy of its return address, and points past the real one.
 */
static void skip_realignment(const struct cursor *cursor, struct cursor *caller)
{
    // The pointer is among the first words that the frame saved, or still in its register.
    uint64_t fp = cursor->regs.value[ARCH_REG_FP], original;
    for (int index = -ARCH_RULE_STEPS; index < ARCH_REG_COUNT; index++) {
        uint64_t sp = index >= 0 && regs_has(&cursor->regs, index) ? cursor->regs.value[index] : 0;
        if (index < 0)
            stack_copy_read(cursor->copy, fp + (uint64_t)index * sizeof sp, &sp);
        if (sp - cursor_sp(caller) - 1 < SEARCH_BYTES &&
            stack_copy_read(cursor->copy, sp - sizeof sp, &original) &&
            original == cursor_pc(caller)) {
            caller->regs.value[ARCH_REG_SP] = sp;
            return;
        }
    }
}

static enum step apply_checked(struct cursor *cursor, const struct frame_rule *rule)
{
    struct cursor caller = *cursor;
    enum step result = cursor_apply(&caller, rule);
    if (result != STEP_DONE)
        return result;
    uint64_t pc = cursor_pc(&caller), target;
    enum code_kind kind = address_space_find(cursor->space, pc - 1, cursor->copy->time).kind;
    // Runtimes make up return addresses. A frame pointer that the code uses is proof enough, and so
    // is a stack pointer that is restored with the pc, as in our own stubs.
    bool is_by_fp = rule->step[RULE_STEP_PC].base == ARCH_REG_FP;
    if (cursor_sp(&caller) < cursor_sp(cursor) || kind == CODE_UNKNOWN ||
        !(is_by_fp || rule->step[RULE_STEP_SP].load || is_return_address(cursor, pc, &target)))
        return STEP_LOST;
    if (is_by_fp && kind == CODE_JIT && cursor->region.kind == CODE_JIT)
        skip_interpreter_locals(cursor, &caller);
    *cursor = caller;
    return STEP_DONE;
}

static enum step try_source(struct rule_book *book, struct cursor *cursor, enum rule_source source,
                            uint64_t start)
{
    const struct ruling *ruling = rule_book_consult(book, cursor, source, start);
    return ruling->kind == RULING_RULE ? apply_checked(cursor, &ruling->rule) : STEP_LOST;
}

/** Steps to the return address in `slot` if the function that it called puts it just there. */
static bool try_callee(struct rule_book *book, struct cursor *cursor, uint64_t slot,
                       uint64_t callee)
{
    const struct ruling *ruling = rule_book_consult(book, cursor, FROM_START, callee);
    if (ruling->kind == RULING_RULE &&
        !regs_has(&cursor->regs, ruling->rule.step[RULE_STEP_PC].base))
        ruling = rule_book_consult(book, cursor, FROM_START_BY_SP, callee);
    struct rule_step pc = ruling->rule.step[RULE_STEP_PC];
    return ruling->kind == RULING_RULE &&
           cursor->regs.value[pc.base] + (uint64_t)pc.offset == slot &&
           apply_checked(cursor, &ruling->rule) == STEP_DONE;
}

/**
 * With a link register, a frame record may lie anywhere in its frame, so it gives only a lower
 * bound of the caller's stack pointer. The caller's own record, and its table, give the rest.
 */
static void skip_locals_above_record(struct rule_book *book, struct cursor *caller)
{
    struct cursor probe = *caller;
    probe.region = address_space_find(probe.space, cursor_address(&probe), probe.copy->time);
    const struct ruling *ruling = rule_book_consult(book, &probe, FROM_TABLES, 0);
    if (ruling->kind == RULING_NONE)
        ruling = rule_book_consult(book, &probe, FROM_RETURN, 0);
    struct rule_step pc = ruling->rule.step[RULE_STEP_PC];
    uint64_t sp = caller->regs.value[ARCH_REG_FP] + sizeof sp - (uint64_t)pc.offset;
    if (ruling->kind == RULING_RULE && pc.base == ARCH_REG_SP && pc.load &&
        sp > cursor_sp(caller) && sp - cursor_sp(caller) < LARGEST_FRAME)
        caller->regs.value[ARCH_REG_SP] = sp;
}

static enum step follow_frame_pointer(struct rule_book *book, struct cursor *cursor)
{
    struct frame_rule rule = arch_frame_pointer_rule();
    struct cursor callee = *cursor;
    enum step result = apply_checked(cursor, &rule);
    if (result == STEP_DONE && ARCH_HAS_LINK_REGISTER)
        skip_locals_above_record(book, cursor);
    else if (result == STEP_DONE && callee.region.image)
        skip_realignment(&callee, cursor);
    return result;
}

/** A leaf may keep its return address in the link register, and `word` is then its caller's. */
static bool may_hide_caller(const struct cursor *cursor, uint64_t word)
{
    int link = ARCH_REG_LINK;
    return link != ARCH_REG_PC && !cursor->after_call &&
           !(regs_has(&cursor->regs, link) && arch_code_address(cursor->regs.value[link]) == word);
}

/** Steps from a sleeping leaf into `callee`, if that calls it and has its return address in `slot`.
 */
static bool try_leaf_caller(struct rule_book *book, struct cursor *cursor, uint64_t slot,
                            uint64_t callee)
{
    struct cursor caller = *cursor;
    if (cursor->after_call || regs_has(&cursor->regs, ARCH_REG_LINK) ||
        try_source(book, &caller, FROM_CALLER, callee) != STEP_DONE)
        return false;
    struct cursor proof = caller;
    proof.region = address_space_find(proof.space, cursor_address(&proof), proof.copy->time);
    if (!try_callee(book, &proof, slot, callee))
        return false;
    *cursor = caller;
    return true;
}

/** Where a call saves nothing, a thread can begin with none, and its first frame record is zeros.
 */
static bool is_first_record(struct cursor *cursor, uint64_t fp)
{
    uint64_t next, return_address;
    return ARCH_HAS_LINK_REGISTER && cursor->after_call && cursor_read(cursor, fp, &next) &&
           cursor_read(cursor, fp + sizeof next, &return_address) && !next && !return_address;
}

/**
 * Looks up the stack for the return address. The first one that is found hides no caller, but may
 * be left from an earlier call; so it must be the frame pointer's, or the thread's first, or
 * proven.
 */
static enum step search_stack(struct rule_book *book, struct cursor *cursor)
{
    uint64_t sp = cursor_sp(cursor), word, callee;
    uint64_t fp_slot =
        regs_has(&cursor->regs, ARCH_REG_FP) ? cursor->regs.value[ARCH_REG_FP] + sizeof word : 0;
    unsigned found = 0;
    for (uint64_t slot = sp; slot - sp < SEARCH_BYTES && found < SEARCH_PROOFS;
         slot += sizeof word) {
        if (!stack_copy_read(cursor->copy, slot, &word))
            return found ? STEP_LOST : STEP_OUT_OF_STACK;
        if (!found && slot == fp_slot && is_first_record(cursor, slot - sizeof word))
            return STEP_ROOT;
        word = arch_code_address(word);
        if (!is_return_address(cursor, word, &callee))
            continue;
        if (!found && may_hide_caller(cursor, word))
            found++;
        if (!found && slot == fp_slot)
            return follow_frame_pointer(book, cursor);
        if (callee &&
            (try_callee(book, cursor, slot, callee) || try_leaf_caller(book, cursor, slot, callee)))
            return STEP_DONE;
        // The entry point itself, which a loader leaves on the stack, may follow some call.
        if (!found++ && is_outermost(cursor, word) && !is_entry_point(cursor, word)) {
            struct frame_rule rule = {0};
            frame_rule_add(&rule, ARCH_REG_SP, ARCH_REG_SP, false, (int64_t)(slot - sp) + 8);
            frame_rule_add(&rule, ARCH_REG_PC, ARCH_REG_SP, true, (int64_t)(slot - sp));
            return cursor_apply(cursor, &rule);
        }
    }
    return STEP_LOST;
}

enum step code_step(struct rule_book *book, struct cursor *cursor, uint64_t start)
{
    bool has_fp = regs_has(&cursor->regs, ARCH_REG_FP);
    struct return_site site;
    if (has_fp && !cursor->region.image && cursor_read_site(cursor, cursor_pc(cursor), &site) &&
        arch_is_interpreter_return(&site))
        return follow_frame_pointer(book, cursor);
    enum step first = try_source(book, cursor, FROM_RETURN, 0);
    if (first == STEP_DONE)
        return first;
    if (is_outermost(cursor, cursor_pc(cursor)))
        return STEP_ROOT;
    enum step second = try_source(book, cursor, has_fp ? FROM_START : FROM_START_BY_SP, start);
    enum step third = second == STEP_DONE ? second : search_stack(book, cursor);
    if (third != STEP_LOST)
        return third;
    if (first == STEP_OUT_OF_STACK || second == STEP_OUT_OF_STACK)
        return STEP_OUT_OF_STACK;
    return has_fp ? STEP_LOST : STEP_NEEDS_REGISTERS;
}

enum step code_step_without_fp(struct rule_book *book, struct cursor *cursor)
{
    enum step result = try_source(book, cursor, FROM_START_BY_SP, 0);
    if (result != STEP_DONE && try_source(book, cursor, FROM_RETURN, 0) == STEP_DONE)
        return STEP_DONE;
    bool lacks_link = !cursor->after_call && !regs_has(&cursor->regs, ARCH_REG_LINK);
    if (result != STEP_DONE && lacks_link && search_stack(book, cursor) == STEP_DONE)
        return STEP_DONE;
    return result == STEP_LOST ? STEP_NEEDS_REGISTERS : result;
}

enum step code_step_across_stacks(struct rule_book *book, struct cursor *cursor)
{
    const struct ruling *ruling = rule_book_consult(book, cursor, FROM_START, 0);
    if (ruling->kind != RULING_RULE)
        return STEP_LOST;
    // Go's tables do not restore the frame pointer, so it may still be that of a callee.
    struct cursor caller = *cursor;
    uint64_t *fp = &caller.regs.value[ARCH_REG_FP];
    *fp = stack_copy_follow_fp(cursor->copy, *fp, cursor_sp(cursor));
    enum step result = cursor_apply(&caller, &ruling->rule);
    if (result == STEP_DONE)
        *cursor = caller;
    bool lacks_segment = result == STEP_OUT_OF_STACK && !cursor->copy->segment[1].size;
    return lacks_segment ? STEP_OTHER_STACK : result;
}
