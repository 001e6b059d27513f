#pragma once

/**
 * Returns `bytes` as valid UTF-8 in which each control character is a space, so that it cannot
 * steer a terminal or break a line. The caller g_frees it.
 */
char *text_printable(const char *bytes);
