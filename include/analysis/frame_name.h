#pragma once

#include "analysis/view.h"

/* How frames are spelled. Each function that returns a name returns one to g_free. */

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/** `bytes` as a frame's name: printable and not empty, and if `folded`, fit for a folded line. */
char *frame_name_clean(const char *bytes, bool folded);

/** A spelling that can end a folded stack, or NULL if `name` can as it is. */
char *frame_name_as_leaf(const char *name);

/** A spelling that can begin a folded line, or NULL if `name` can as it is. */
char *frame_name_as_root(const char *name);

/** What a name alone tells: folded stacks mark kinds with suffixes and brackets. */
enum frame_kind frame_name_kind(const char *name);

/** The length of `libfoo.so` in `libfoo.so+0x1a2b0`, or 0 for any other name. */
size_t frame_name_module_length(const char *name);

/** Whether a frame says how memory was asked for or a thread began, and not what for. */
bool frame_name_is_plumbing(const char *name);
