#include "arch/hook.h"

#include "relocate.h"

enum {
    USER_CODE_SEGMENT = 0x33,
    SITE_SHIFT = 6,
    BELOW_OR_EQUAL = 0x76,
    NOT_EQUAL = 0x75,
};

uint64_t arch_hook_reach(void)
{
    return UINT64_C(1) << 30; // Half of what rel32 spans, which leaves the rest for the module.
}

/* Both fast paths use only rax, r10, r11 and the flags, which hold nothing at a function's entry.
 */

/** Returns the place of the branch's displacement, which is filled in later. */
static size_t emit_short_branch(struct emitter *out, uint8_t opcode)
{
    EMIT(out, opcode, 0);
    return out->size - 1;
}

static void emit_table_address(struct emitter *out, uint64_t table)
{
    if (table - out->address + arch_hook_reach() < 2 * arch_hook_reach()) {
        EMIT(out, 0x4c, 0x8d, 0x1d); // lea table(%rip), %r11
        emit_relative(out, table);
    } else {
        EMIT(out, 0x49, 0xbb); // movabs $table, %r11
        emit_number(out, table, 8);
    }
}

/** Leaves the site's offset in rax: a hash of size class, stack pointer and return address. */
static void emit_site_choice(struct emitter *out, unsigned table_bits)
{
    EMIT(out, 0xf3, 0x0f, 0xbd, 0xc7); // lzcnt %edi, %eax; on old CPUs, bsr serves as well
    if (__builtin_cpu_supports("sse4.2")) {
        EMIT(out, 0xf2, 0x0f, 0x38, 0xf1, 0xc4);       // crc32 %esp, %eax
        EMIT(out, 0xf2, 0x0f, 0x38, 0xf1, 0x04, 0x24); // crc32l (%rsp), %eax
    } else {
        EMIT(out, 0x01, 0xe0);                                          // add %esp, %eax
        EMIT(out, 0x0f, 0xaf, 0x04, 0x24);                              // imul (%rsp), %eax
        EMIT(out, 0xc1, 0xe8, (uint8_t)(32 - table_bits - SITE_SHIFT)); // shr $N, %eax
    }
    EMIT(out, 0x25); // and $mask, %eax
    emit_number(out, ((UINT64_C(1) << table_bits) - 1) << SITE_SHIFT, 4);
}

static size_t emit_countdown(struct emitter *out, const struct hook_request *request)
{
    emit_site_choice(out, request->table_bits);
    emit_table_address(out, request->table);
    // Storing only what stays positive, a race between threads cannot wrap the countdown around.
    EMIT(out, 0x4d, 0x8b, 0x14, 0x03); // mov (%r11, %rax), %r10
    EMIT(out, 0x49, 0x29, 0xfa);       // sub %rdi, %r10
    size_t branch = emit_short_branch(out, BELOW_OR_EQUAL);
    EMIT(out, 0x4d, 0x89, 0x14, 0x03); // mov %r10, (%r11, %rax)
    return branch;
}

/** It keeps rax, for the sake of `relocate_opening_test`. */
static void emit_filter_test(struct emitter *out, const struct hook_request *request)
{
    EMIT(out, 0x41, 0x89, 0xfa);                                 // mov %edi, %r10d
    EMIT(out, 0x41, 0xc1, 0xea, (uint8_t)request->filter_shift); // shr $N, %r10d
    EMIT(out, 0x41, 0x81, 0xe2);                                 // and $mask, %r10d
    emit_number(out, (UINT64_C(1) << request->table_bits) - 1, 4);
    emit_table_address(out, request->table);
    EMIT(out, 0x43, 0x80, 0x3c, 0x13, 0x00); // cmpb $0, (%r11, %r10)
}

/** The agent takes the descriptor in rax. After a countdown, r11 is the site. */
static void emit_slow_path(struct emitter *out, const struct hook_request *request)
{
    if (request->path == HOOK_PATH_COUNTDOWN)
        EMIT(out, 0x49, 0x01, 0xc3); // add %rax, %r11
    EMIT(out, 0x48, 0x8d, 0x05);     // lea descriptor(%rip), %rax
    emit_relative(out, request->slot + HOOK_SLOT_SIZE - HOOK_DESCRIPTOR_SIZE);
    EMIT(out, 0xff, 0x25, 0, 0, 0, 0); // jmp *0(%rip)
    emit_number(out, request->agent_entry, 8);
}

/** Returns the place of a branch that must lead to the slow path, or 0 if that should follow. */
static size_t emit_fast_path(struct emitter *out, const struct hook_request *request)
{
    if (request->path == HOOK_PATH_COUNTDOWN)
        return emit_countdown(out, request);
    if (request->path == HOOK_PATH_SLOW)
        return 0;
    // A `free` that opens with a test, as for NULL, can make that first. One branch then both skips
    // the slow path and goes back into the function, which saves a fifth of the hooks' cost.
    uint64_t rest = relocate_opening_test(&request->function, out);
    emit_filter_test(out, request);
    if (!rest)
        return emit_short_branch(out, NOT_EQUAL);
    EMIT(out, 0x0f, 0x84); // je
    emit_relative(out, rest);
    return 0;
}

bool arch_build_hook(const struct hook_request *request, struct hook_code *code, struct error *err)
{
    *code = (struct hook_code){.slot_is_entry = true};
    struct emitter out = {code->slot, HOOK_SLOT_SIZE - HOOK_DESCRIPTOR_SIZE, request->slot};
    size_t branch = emit_fast_path(&out, request);
    if (!branch)
        emit_slow_path(&out, request);

    code->trampoline = out.address + out.size;
    if (!relocate_prologue(&request->function, &out, code, err))
        return false;
    if (branch) {
        out.failed |= out.size - branch > INT8_MAX;
        code->slot[branch] = (uint8_t)(out.size - branch - 1);
        emit_slow_path(&out, request);
    }

    struct emitter patch = {code->patch, HOOK_MAX_PATCH, request->function.address};
    emit_jump(&patch, request->slot);
    code->patch_size = patch.size;
    return !(out.failed || patch.failed) ||
           fail(err, 0, NULL, "its first instructions refer to something out of reach");
}

uint64_t arch_possible_call_target(const uint8_t code[HOOK_MAX_PATCH], uint64_t address)
{
    int32_t distance;
    memcpy(&distance, code + 1, sizeof distance);
    return code[0] == 0xe8 || code[0] == 0xe9 ? address + 5 + (uint64_t)distance : 0;
}

bool arch_is_saved_pc(const uint64_t *words, size_t count, size_t index)
{
    // A signal frame has rip, flags, cs; the call stub's has rip, cs, flags.
    return index + 2 < count && ((uint16_t)words[index + 2] == USER_CODE_SEGMENT ||
                                 words[index + 1] == USER_CODE_SEGMENT);
}

void arch_set_pc(struct thread_context *context, uint64_t pc)
{
    context->raw.rip = pc;
}
