#include "arch/syscall.h"

#include "instruction.h"
#include "tracee.h"

#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    RESUME_OFFSET = 12,
    WALK_BUDGET = 256, // Instructions.
};

// The kernel cannot be asked to skip the call if a handler runs first. But a signal frame ends with
// the link register, just below sp, so the stub can tell. It leaves the flags alone.
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "transfer_stub:\n"
        "    ldur x17, [sp, #-8]\n"
        "    cbnz x17, 2f\n"
        "    svc #0\n"
        "    tbz x0, #63, 1f\n"
        "2:  mov x0, #0\n"
        "1:  ldr x17, [sp]\n"
        "    add x0, x0, x17\n"
        "    ldp x1, x2, [sp, #16]\n"
        "    ldp x3, x4, [sp, #32]\n"
        "    ldr x5, [sp, #48]\n"
        "    ldp x17, x16, [sp, #56]\n"
        "    mov sp, x16\n"
        "    mov x16, x0\n"
        "    ret x17\n" // Unlike `br`, it needs no landing pad.
        "    .fill transfer_stub + 64 - ., 1, 0\n"
        ".popsection");
extern const uint8_t transfer_stub[64] __attribute__((visibility("hidden")));
_Static_assert(offsetof(struct transfer_frame, sp) == 64, "the stub reads this layout");

const uint8_t *arch_transfer_stub(size_t *size)
{
    *size = sizeof transfer_stub;
    return transfer_stub;
}

size_t arch_transfer_stub_resume_offset(void)
{
    return RESUME_OFFSET;
}

static bool is_scratch(uint32_t word, unsigned lowest)
{
    return a64_field(word, lowest, 5) == A64_IP0 || a64_field(word, lowest, 5) == A64_IP1;
}

/** Errs towards yes. */
static bool may_read_scratch(uint32_t word, struct a64_branch branch)
{
    if (branch.flow != A64_NEXT)
        return branch.target ? branch.width != 26 && is_scratch(word, 0) : is_scratch(word, 5);
    bool holds_only_a_number = (word & 0x1f000000) == 0x10000000 || // adr, adrp
                               (word & 0x1f800000) == 0x12800000 || // movz, movn, movk
                               (word & 0xfe000000) == 0xd4000000;   // svc, mrs, hints
    bool has_immediate = (word & 0x1c000000) == 0x10000000 || (word & 0x3b000000) == 0x39000000 ||
                         (word & 0x3b200000) == 0x38000000;
    bool is_pair = (word & 0x3a000000) == 0x28000000;
    if (is_scratch(word, 0) || holds_only_a_number)
        return is_scratch(word, 0);
    return is_scratch(word, 5) ||
           (!has_immediate && (is_scratch(word, 10) || (!is_pair && is_scratch(word, 16))));
}

bool tracee_scratch_is_free(pid_t tid, uint64_t pc)
{
    uint64_t reached[WALK_BUDGET] = {pc};
    size_t count = 1;
    for (size_t index = 0; index < count; index++) {
        uint32_t word = tracee_instruction(tid, reached[index]);
        struct a64_branch branch = a64_branch(word, reached[index]);
        if (!word || branch.flow == A64_JUMP_TO_REGISTER || may_read_scratch(word, branch))
            return false;
        bool goes_on = branch.flow == A64_NEXT || branch.flow == A64_JUMP_IF;
        uint64_t next[] = {goes_on ? reached[index] + A64_SIZE : 0,
                           branch.flow == A64_CALL ? 0 : branch.target};
        for (size_t way = 0; way < G_N_ELEMENTS(next); way++) {
            size_t seen = 0;
            while (seen < count && reached[seen] != next[way])
                seen++;
            if (!next[way] || seen < count)
                continue;
            if (count == WALK_BUDGET)
                return false;
            reached[count++] = next[way];
        }
    }
    return true;
}

bool arch_enter_transfer_stub(pid_t tid, struct thread_context *context, const struct syscall *call,
                              uint64_t stub, uint64_t frame)
{
    bool is_inside = context->raw.pc == stub + RESUME_OFFSET;
    if ((!is_inside &&
         (!tracee_scratch_is_free(tid, context->raw.pc) || tracee_guards_returns(tid))) ||
        ptrace(PTRACE_POKEDATA, tid, frame - sizeof(uint64_t), 0) != 0)
        return false;
    arch_restart_syscall(context, call);
    context->raw.pc = stub;
    context->raw.sp = frame;
    return true;
}
