#pragma once

#include "code/elf_view.h"
#include "code/source_frame.h"

/** The inlined calls and lines that one file's DWARF gives. */
struct debug_info;

/**
 * `shared` is the file that dwz moved common entries to, or NULL. The bytes of both must outlive
 * the result, which is NULL if they are damaged. Without `lines`, frames get no file or line.
 */
struct debug_info *debug_info_open(const struct elf_view *view, const struct elf_view *shared,
                                   bool lines);

/** Accepts NULL. */
void debug_info_close(struct debug_info *info);

/**
 * Gives no frames for an address that it does not describe. Strings live until the next call.
 * Returns NULL, or why frames may be missing.
 */
const char *debug_info_frames(struct debug_info *info, uint64_t address,
                              struct source_frames *frames);
