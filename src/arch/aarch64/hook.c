/*
 * A hook replaces one instruction, so no thread is ever inside the jump. A landing pad stays in
 * place before it. If that is one that signs the return address, the slot undoes it and the
 * trampoline does it again: a thread between the two is then right with the hook or without.
 */
#include "arch/hook.h"

#include "instruction.h"

#include <string.h>

enum {
    SITE_SHIFT = 6,
    DESCRIPTOR_REGISTER = 9,
};

struct emitter {
    uint8_t *bytes;
    size_t capacity;
    uint64_t address;
    size_t size;
    bool failed;
};

static uint64_t here(const struct emitter *out)
{
    return out->address + out->size;
}

static void emit(struct emitter *out, uint32_t word)
{
    out->failed |= sizeof word > out->capacity - out->size;
    if (out->failed)
        return;
    memcpy(out->bytes + out->size, &word, sizeof word);
    out->size += sizeof word;
}

static void emit_constant(struct emitter *out, unsigned reg, uint64_t value)
{
    emit(out, 0xd2800000 | (uint32_t)(value & 0xffff) << 5 | reg); // movz
    for (uint32_t part = 1; part < 4 && (value >>= 16); part++)
        emit(out, 0xf2800000 | part << 21 | (uint32_t)(value & 0xffff) << 5 | reg); // movk
}

static void emit_jump(struct emitter *out, uint64_t target)
{
    uint32_t word = 0x14000000 | a64_field((uint32_t)(target - here(out)), 2, 26);
    out->failed |= a64_branch(word, here(out)).target != target;
    emit(out, word);
}

uint64_t arch_hook_reach(void)
{
    return UINT64_C(96) << 20; // `b` spans 128 MiB, which leaves the rest for the module.
}

/* Both fast paths use only x16, x17 and the flags. Each returns the place of its branch. */

static size_t emit_countdown(struct emitter *out, const struct hook_request *request)
{
    emit_constant(out, A64_IP0, 0x9e3779b1);
    emit(out, 0xdac01011);                                    // clz x17, x0
    emit(out, 0x8b3163f1);                                    // add x17, sp, x17
    emit(out, 0x1b1047d1);                                    // madd w17, w30, w16, w17
    emit(out, 0x1b107e31);                                    // mul w17, w17, w16
    emit(out, 0x53007e31 | (32 - request->table_bits) << 16); // lsr w17, w17, #N
    emit_constant(out, A64_IP0, request->table);
    emit(out, 0x8b110211 | SITE_SHIFT << 10); // add x17, x16, x17, lsl #6
    // Storing only what stays positive, a race between threads cannot wrap the countdown around.
    emit(out, 0xf9400230); // ldr x16, [x17]
    emit(out, 0xeb000210); // subs x16, x16, x0
    size_t branch = out->size;
    emit(out, 0x54000009); // b.ls
    emit(out, 0xf9000230); // str x16, [x17]
    return branch;
}

static size_t emit_filter(struct emitter *out, const struct hook_request *request)
{
    unsigned lowest = request->filter_shift, highest = lowest + request->table_bits - 1;
    emit(out, 0xd3400011 | lowest << 16 | highest << 10); // ubfx x17, x0, #lowest, #bits
    emit_constant(out, A64_IP0, request->table);
    emit(out, 0x38716a11); // ldrb w17, [x16, x17]
    emit(out, 0x35000011); // cbnz w17
    return out->size - A64_SIZE;
}

static void aim_here(struct emitter *out, size_t branch)
{
    uint32_t word;
    memcpy(&word, out->bytes + branch, sizeof word);
    word |= (uint32_t)(out->size - branch) / A64_SIZE << 5;
    memcpy(out->bytes + branch, &word, sizeof word);
}

/** The agent takes the descriptor in x9. After a countdown, x17 is the site. */
static void emit_slow_path(struct emitter *out, const struct hook_request *request)
{
    emit_constant(out, DESCRIPTOR_REGISTER, request->slot + HOOK_SLOT_SIZE - HOOK_DESCRIPTOR_SIZE);
    emit_constant(out, A64_IP0, request->agent_entry);
    emit(out, 0xd61f0200); // br x16
}

/** Does what `word` did at `address`. Returns false if that cannot be done elsewhere. */
static bool emit_moved(struct emitter *out, uint32_t word, uint64_t address)
{
    struct a64_branch branch = a64_branch(word, address);
    uint64_t distance = (uint64_t)a64_signed_field(word, 5, 19) * 4;
    unsigned reg = a64_field(word, 0, 5);
    if (branch.flow == A64_JUMP_IF) {
        emit(out, (word & ~(((1U << branch.width) - 1) << 5)) | 2 << 5);
        emit_jump(out, address + A64_SIZE);
    } else if (branch.flow == A64_CALL) {
        // With the original return address, unwinders and exceptions never meet the slot.
        emit_constant(out, ARCH_REG_LINK, address + A64_SIZE);
    } else if ((word & 0x1f000000) == 0x10000000) { // adr, adrp
        distance += a64_field(word, 29, 2);
        emit_constant(out, reg,
                      word >> 31 ? ((address >> 12) + distance) << 12 : address + distance);
    } else if ((word & 0xbf000000) == 0x18000000) { // ldr of a literal
        emit_constant(out, A64_IP0, address + distance);
        emit(out, 0xb9400200 | (word & 0x40000000) | reg);
    } else if (branch.flow != A64_JUMP) {
        emit(out, word);
        return branch.flow != A64_TRAP && branch.flow != A64_CALL_REGISTER && word != A64_SVC &&
               (word & 0x3b000000) != 0x18000000; // Any other literal.
    }
    if (branch.target)
        emit_jump(out, branch.target);
    return true;
}

static uint32_t word_at(const struct hook_function *function, size_t offset)
{
    uint32_t word;
    memcpy(&word, function->code + offset, sizeof word);
    return word;
}

static bool signs(uint32_t word)
{
    return word == A64_PACIASP || word == A64_PACIBSP;
}

static size_t landing_pad_size(const struct hook_function *function)
{
    uint32_t first = word_at(function, 0);
    return signs(first) || first == A64_BTI_C || first == A64_BTI_JC ? A64_SIZE : 0;
}

static bool is_branched_to(const struct hook_function *function, uint64_t target)
{
    for (size_t offset = 0; offset < function->size; offset += A64_SIZE) {
        if (a64_branch(word_at(function, offset), function->address + offset).target == target)
            return true;
    }
    return false;
}

bool arch_build_hook(const struct hook_request *request, struct hook_code *code, struct error *err)
{
    const struct hook_function *function = &request->function;
    size_t kept = landing_pad_size(function);
    uint32_t first = word_at(function, 0), displaced = word_at(function, kept);
    if (function->size <= kept)
        return fail(err, 0, NULL, "its symbol has no size");
    if (kept && is_branched_to(function, function->address + kept))
        return fail(err, 0, NULL, "it branches into its own first bytes");

    *code = (struct hook_code){0};
    struct emitter out = {code->slot, HOOK_SLOT_SIZE - HOOK_DESCRIPTOR_SIZE, request->slot};
    if (signs(first))
        emit(&out, first | 0x80); // autiasp, autibsp
    size_t branch = 0;
    if (request->path == HOOK_PATH_SLOW)
        emit_slow_path(&out, request);
    else
        branch = (request->path == HOOK_PATH_FILTER ? emit_filter : emit_countdown)(&out, request);

    code->trampoline = here(&out);
    if (signs(first))
        emit(&out, first);
    if (!emit_moved(&out, displaced, function->address + kept))
        return fail(err, 0, NULL, "it begins with instruction %08x, which cannot be moved",
                    displaced);
    emit_jump(&out, function->address + kept + A64_SIZE);
    if (branch) {
        aim_here(&out, branch);
        emit_slow_path(&out, request);
    }

    struct emitter patch = {code->patch, HOOK_MAX_PATCH, function->address};
    if (kept)
        emit(&patch, first);
    emit_jump(&patch, request->slot);
    code->patch_size = patch.size;
    return !(out.failed || patch.failed) ||
           fail(err, 0, NULL, "its first instructions refer to something out of reach");
}

uint64_t arch_thunk_target(const struct hook_function *function)
{
    size_t offset = landing_pad_size(function);
    struct a64_branch branch = a64_branch(word_at(function, offset), function->address + offset);
    return branch.flow == A64_JUMP && !signs(word_at(function, 0)) ? branch.target : 0;
}

uint64_t arch_possible_call_target(const uint8_t code[HOOK_MAX_PATCH], uint64_t address)
{
    struct a64_branch branch =
        a64_branch(word_at(&(struct hook_function){.code = code}, 0), address);
    return address % A64_SIZE == 0 && branch.flow != A64_JUMP_IF ? branch.target : 0;
}

bool arch_is_saved_pc(const uint64_t *words, size_t count, size_t index)
{
    (void)words, (void)count, (void)index; // No hook moves a pc.
    return false;
}

void arch_set_pc(struct thread_context *context, uint64_t pc)
{
    context->raw.pc = pc;
}
