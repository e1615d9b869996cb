/* Text from a target is meant to be UTF-8, and need not be. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The size of the character that `text` starts with, or 0 if that is not valid. */
size_t utf8_decode(const char *text, uint32_t *character);

/* A copy with U+FFFD for each invalid byte. The caller frees it. */
char *utf8_repair(const char *text);
