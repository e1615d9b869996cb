/* Small things that all commands use. When memory runs out, the command says so and exits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "print/print.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum exit_code {
    EXIT_COMPLETE = 0,
    EXIT_NO_ANSWER = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3,
    EXIT_FINDING = 4,
};

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
_Noreturn void exit_without_memory(void);

/* The caller frees it. */
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Passes on a text that is NULL only if memory ran out. */
char *required(char *text) __attribute__((returns_nonnull));

/* Like strcmp, with NULL before every string. */
int compare_optional(const char *a, const char *b);

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
