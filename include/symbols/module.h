#pragma once

#include "code/source_frame.h"
#include "profile/profile.h"
#include "symbols/file_search.h"

/** All that names the code of one program or library. Each part is read when first needed. */
struct module;

struct module_frame {
    const char *name; // As shown.
    struct source_frame source;
};

struct module_answer {
    bool is_named;   // Otherwise its last frame is `libfoo.so+0x1a2b0`.
    bool has_source; // DWARF or Go's table told its inlined frames.
    unsigned count;
    struct module_frame frame[]; // Innermost first.
};

/** Without an image in `mapping`, it looks for a file with its build id. Borrows `search`. */
struct module *module_open(const struct profile_mapping *mapping, struct file_search *search,
                           bool full_names, bool lines);

/** Accepts NULL. */
void module_close(struct module *module);

/** Names an address of `mapping`. NULL if no file was found. The answer lives with the module. */
const struct module_answer *module_name(struct module *module,
                                        const struct profile_mapping *mapping, uint64_t address);
