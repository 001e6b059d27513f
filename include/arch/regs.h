#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The registers that unwinding uses, by DWARF number. */
#if defined(__x86_64__)
enum {
    ARCH_REG_FP = 6,
    ARCH_REG_SP = 7,
    ARCH_REG_PC = 16,
    ARCH_REG_COUNT = 17
};
enum {
    ARCH_RED_ZONE = 128
};                                  // Bytes below the stack pointer that a function may use.
#define ARCH_TLS_ABOVE_THREAD false // If true, a thread's descriptor ends at the thread pointer.
#define ARCH_HAS_LINK_REGISTER false
#define ARCH_REG_LINK ARCH_REG_PC // Where a call puts its return address, if not on the stack.

/** Removes from a return address the bits that are not address. */
static inline uint64_t arch_code_address(uint64_t raw)
{
    return raw;
}
#elif defined(__aarch64__)
enum {
    ARCH_REG_FP = 29,
    ARCH_REG_SP = 31,
    ARCH_REG_PC = 32,
    ARCH_REG_COUNT = 33
};
enum {
    ARCH_RED_ZONE = 16 // The ABI has none, but Go saves the frame pointer there.
};
#define ARCH_TLS_ABOVE_THREAD true
#define ARCH_HAS_LINK_REGISTER true
#define ARCH_REG_LINK 30

static inline uint64_t arch_code_address(uint64_t raw)
{
    // xpaclri, which older CPUs ignore. A signature takes the same bits in every process.
    register uint64_t link __asm__("x30") = raw;
    __asm__("hint #7" : "+r"(link));
    return link;
}
#else
#error "sampler supports x86_64 and aarch64"
#endif

/** A sleeping thread that was not stopped reveals only its stack pointer and its pc. */
struct regs {
    uint64_t value[ARCH_REG_COUNT];
    uint64_t known; // Bit N is set when value[N] holds.
};

static inline bool regs_has(const struct regs *regs, int number)
{
    return regs->known >> number & 1;
}

static inline void regs_set(struct regs *regs, int number, uint64_t value)
{
    regs->value[number] = value;
    regs->known |= UINT64_C(1) << number;
}
