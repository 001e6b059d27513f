/* cmocka, with the headers that it expects before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

// cmocka's `fail()` would hide ours.
#undef fail

/** Declares a test, whose state argument we never use. */
#define TEST(name) static void name(void **state G_GNUC_UNUSED)
