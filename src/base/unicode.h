/* UTF-8 (RFC 3629) and UTF-16 (RFC 2781). Text from a target is meant to be one of the two, and
 * need not be.
 *
 * libc is no use here. mbrtowc() and c16rtomb() follow the locale, which belongs to the program
 * that we are linked into, and iconv() loads UTF-16 from a module that a bare container lacks. */
#pragma once

#include "base/common.h"

#define CP_UTF8_REPLACEMENT "\ufffd"

/* Controls, and the characters that break lines or reorder the text around them. */
static inline bool cp_acts_on_terminal(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* The size of the character that `text` starts with, or 0 if that is not valid. */
size_t cp_utf8_decode(const char *text, uint32_t *character);

/* What follows the first `count` characters. An invalid byte counts as one. */
const char *cp_utf8_skip(const char *text, size_t count);

/* A copy with U+FFFD for each invalid byte, which the caller frees; NULL if memory runs out. */
char *cp_utf8_repair(const char *text);

enum {
    CP_UTF8_PER_UNIT = 3, /* the most bytes that a unit of UTF-16 becomes */
};

/* Whether it is a high surrogate, after which a text must not be cut. */
bool cp_utf16_starts_pair(uint16_t unit);

/* Whether it is a low surrogate. */
bool cp_utf16_ends_pair(uint16_t unit);

/* Converts `count` little-endian units, which may be unaligned, and gives the end of what it wrote.
 * It adds no NUL. A lone surrogate or a NUL becomes U+FFFD. */
char *cp_utf16_to_utf8(const void *units, size_t count, char *out);
