#pragma once

#include "arch/hook.h"

#include <string.h>

/** Writes machine code that will lie at `address` in the target. */
struct emitter {
    uint8_t *bytes;
    size_t capacity;
    uint64_t address;
    size_t size;
    bool failed; // Something did not fit, or was out of reach.
};

void emit_bytes(struct emitter *out, const void *bytes, size_t size);
#define EMIT(out, ...) emit_bytes(out, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

/** The low `size` bytes of `number`. */
void emit_number(struct emitter *out, uint64_t number, size_t size);

/** The rel32 that ends an instruction. */
void emit_relative(struct emitter *out, uint64_t target);

void emit_jump(struct emitter *out, uint64_t target);

/** Emits the instructions that a jump would displace and a jump back, and lists the moves. */
MUST_CHECK bool relocate_prologue(const struct hook_function *function, struct emitter *out,
                                  struct hook_code *code, struct error *err);

/**
 * If the displaced instructions only load rax, test and branch, and nothing after them needs the
 * flags, emits them and returns the address that follows them. Otherwise emits nothing, and returns
 * 0.
 */
uint64_t relocate_opening_test(const struct hook_function *function, struct emitter *out);
