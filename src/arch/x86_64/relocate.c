#include "relocate.h"

#include <capstone/capstone.h>

enum {
    JUMP_SIZE = 5
};

void emit_bytes(struct emitter *out, const void *bytes, size_t size)
{
    out->failed |= size > out->capacity - out->size;
    if (out->failed)
        return;
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

void emit_number(struct emitter *out, uint64_t number, size_t size)
{
    emit_bytes(out, &number, size);
}

void emit_relative(struct emitter *out, uint64_t target)
{
    int64_t distance = (int64_t)(target - (out->address + out->size + 4));
    out->failed |= distance != (int32_t)distance;
    emit_number(out, (uint64_t)distance, 4);
}

void emit_jump(struct emitter *out, uint64_t target)
{
    EMIT(out, 0xe9);
    emit_relative(out, target);
}

struct decoder {
    const struct hook_function *function;
    csh handle;
    cs_insn *instruction;
};

static struct decoder decoder_open(const struct hook_function *function)
{
    struct decoder decoder = {function};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.handle) == CS_ERR_OK) {
        cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder.instruction = cs_malloc(decoder.handle);
    }
    return decoder;
}

static void decoder_close(struct decoder *decoder)
{
    if (decoder->instruction)
        cs_free(decoder->instruction, 1);
    cs_close(&decoder->handle);
}

static const cs_insn *decode(struct decoder *decoder, size_t offset)
{
    const uint8_t *code = decoder->function->code + offset;
    size_t size = decoder->function->size + HOOK_CODE_MARGIN - offset;
    uint64_t address = decoder->function->address + offset;
    return decoder->instruction &&
                   cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->instruction)
               ? decoder->instruction
               : NULL;
}

/** Returns where the instruction branches to, or 0 if it is no direct branch or call. */
static uint64_t branch_target(const struct decoder *decoder, const cs_insn *instruction)
{
    return cs_insn_group(decoder->handle, instruction, CS_GRP_BRANCH_RELATIVE)
               ? (uint64_t)instruction->detail->x86.operands[0].imm
               : 0;
}

/** Whether any bytes, read as a displacement, lead inside the jump. It spares most decoding. */
static bool might_branch_into(const struct hook_function *function)
{
    for (int64_t offset = 1; offset < (int64_t)function->size; offset++) {
        int32_t wide;
        memcpy(&wide, function->code + offset, sizeof wide);
        if ((uint64_t)(offset + (int8_t)function->code[offset]) < JUMP_SIZE - 1 ||
            (uint64_t)(offset + 3 + wide) < JUMP_SIZE - 1)
            return true;
    }
    return false;
}

static bool is_branched_into(struct decoder *decoder)
{
    // After an instruction that the decoder does not know, the next may begin at any byte.
    bool in_step = true;
    for (size_t offset = 0; offset < decoder->function->size;) {
        const cs_insn *instruction = decode(decoder, offset);
        uint64_t into = instruction ? branch_target(decoder, instruction) : 0;
        if (into > decoder->function->address && into < decoder->function->address + JUMP_SIZE)
            return true;
        in_step = in_step && instruction;
        offset += in_step ? instruction->size : 1;
    }
    return false;
}

/** Copies an instruction that is no branch, and keeps a rip-relative operand on its target. */
static void emit_plain(struct emitter *out, const cs_insn *instruction)
{
    const cs_x86 *detail = &instruction->detail->x86;
    uint8_t bytes[sizeof instruction->bytes];
    memcpy(bytes, instruction->bytes, instruction->size);
    for (unsigned index = 0; index < detail->op_count; index++) {
        const cs_x86_op *operand = &detail->operands[index];
        if (operand->type != X86_OP_MEM)
            continue;
        out->failed |= operand->mem.base == X86_REG_EIP;
        if (operand->mem.base != X86_REG_RIP)
            continue;
        int64_t moved =
            operand->mem.disp + (int64_t)(instruction->address - (out->address + out->size));
        uint8_t *displacement = bytes + detail->encoding.disp_offset;
        out->failed |= moved != (int32_t)moved || memcmp(displacement, &operand->mem.disp, 4) != 0;
        memcpy(displacement, &moved, 4);
    }
    emit_bytes(out, bytes, instruction->size);
}

/** Pushes the original return address, so that unwinders and exceptions never meet the slot. */
static void emit_call(struct emitter *out, uint64_t target, uint64_t return_address)
{
    EMIT(out, 0x68); // push $low
    emit_number(out, return_address, 4);
    EMIT(out, 0xc7, 0x44, 0x24, 0x04); // movl $high, 4(%rsp)
    emit_number(out, return_address >> 32, 4);
    emit_jump(out, target);
}

static bool emit_moved(struct emitter *out, const struct decoder *decoder,
                       const cs_insn *instruction)
{
    uint64_t target = branch_target(decoder, instruction);
    const uint8_t *opcode = instruction->detail->x86.opcode;
    if (!target) {
        emit_plain(out, instruction);
        return instruction->id != X86_INS_CALL &&
               !cs_insn_group(decoder->handle, instruction, CS_GRP_INT);
    }
    if (instruction->id == X86_INS_JMP) {
        emit_jump(out, target);
    } else if (instruction->id == X86_INS_CALL) {
        emit_call(out, target, instruction->address + instruction->size);
    } else if (opcode[0] >> 4 == 0x7 || (opcode[0] == 0x0f && opcode[1] >> 4 == 0x8)) {
        EMIT(out, 0x0f, 0x80 | (opcode[opcode[0] == 0x0f] & 0xf));
        emit_relative(out, target);
    } else {
        return false;
    }
    return true;
}

bool relocate_prologue(const struct hook_function *function, struct emitter *out,
                       struct hook_code *code, struct error *err)
{
    SCOPED(decoder_close) struct decoder decoder = decoder_open(function);
    if (function->size == 0)
        return fail(err, 0, NULL, "its symbol has no size");
    if (might_branch_into(function) && is_branched_into(&decoder))
        return fail(err, 0, NULL, "it branches into its own first bytes");

    size_t offset = 0;
    while (offset < JUMP_SIZE) {
        const cs_insn *instruction = decode(&decoder, offset);
        if (!instruction)
            return fail(err, 0, NULL, "it begins with an instruction that cannot be decoded");
        if (offset >= function->size) {
            if (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3)
                return fail(err, 0, NULL, "it is shorter than a jump");
        } else {
            if (offset > 0)
                code->move[code->move_count++] =
                    (struct hook_move){instruction->address, out->address + out->size};
            if (!emit_moved(out, &decoder, instruction))
                return fail(err, 0, NULL, "it begins with `%s`, which cannot be moved",
                            instruction->mnemonic);
        }
        offset += instruction->size;
    }
    emit_jump(out, function->address + offset);
    return true;
}

static bool are_flags_dead(struct decoder *decoder, size_t offset)
{
    for (const cs_insn *next; offset < decoder->function->size && (next = decode(decoder, offset));
         offset += next->size) {
        if (next->id != X86_INS_PUSH && next->id != X86_INS_MOV && next->id != X86_INS_LEA)
            return next->id == X86_INS_SUB || next->id == X86_INS_CMP || next->id == X86_INS_TEST;
    }
    return false;
}

static bool loads_global_into_rax(const cs_insn *instruction)
{
    const cs_x86_op *operand = instruction->detail->x86.operands;
    return instruction->id == X86_INS_MOV && operand[0].type == X86_OP_REG &&
           operand[0].reg == X86_REG_RAX && operand[1].type == X86_OP_MEM &&
           operand[1].mem.base == X86_REG_RIP;
}

uint64_t relocate_opening_test(const struct hook_function *function, struct emitter *out)
{
    SCOPED(decoder_close) struct decoder decoder = decoder_open(function);
    struct emitter trial = *out;
    size_t offset = 0;
    for (const cs_insn *next; offset < JUMP_SIZE; offset += next->size) {
        next = decode(&decoder, offset);
        bool only_looks = next && (next->id == X86_INS_ENDBR64 || next->id == X86_INS_TEST ||
                                   next->id == X86_INS_JE || loads_global_into_rax(next));
        if (!only_looks || !emit_moved(&trial, &decoder, next))
            return 0;
    }
    if (!are_flags_dead(&decoder, offset))
        return 0;
    *out = trial;
    return function->address + offset;
}

uint64_t arch_thunk_target(const struct hook_function *function)
{
    SCOPED(decoder_close) struct decoder decoder = decoder_open(function);
    const cs_insn *instruction = decode(&decoder, 0);
    if (instruction && instruction->id == X86_INS_ENDBR64)
        instruction = decode(&decoder, instruction->size);
    return instruction && instruction->id == X86_INS_JMP ? branch_target(&decoder, instruction) : 0;
}
