#pragma once

#include "arch/frame_rule.h"

/** The unwind tables of one ELF file: `.eh_frame`, then `.debug_frame`. Any thread may use them. */
struct cfi;

struct image;

enum cfi_answer {
    CFI_NONE,    // No table covers the address.
    CFI_RULE,    // The rule was filled.
    CFI_ROOT,    // The frame has no caller.
    CFI_COMPLEX, // It takes a DWARF expression, which a rule cannot hold.
};

/** One frame description entry. Addresses are link-time ones. */
struct cfi_entry {
    uint64_t function;
    uint64_t address; // Of the entry itself; 0 when it is in `.debug_frame`, which is not loaded.
};

/** `image` must outlive the result. Damaged tables give fewer answers, or none. */
struct cfi *cfi_open(const struct image *image);

/** Accepts NULL. */
void cfi_close(struct cfi *cfi);

enum cfi_answer cfi_rule(struct cfi *cfi, uint64_t address, struct frame_rule *rule,
                         bool *is_eh_frame);

MUST_CHECK bool cfi_entry(struct cfi *cfi, uint64_t address, struct cfi_entry *entry);
