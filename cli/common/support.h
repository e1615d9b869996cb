/* Small things that all commands use. When memory runs out, the command says so and exits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
_Noreturn void exit_without_memory(void);

/* The caller frees it. */
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* What is written gathers in `*text`, which is whole once the stream is closed. The caller frees
 * it. */
FILE *open_text_stream(char **text) __attribute__((returns_nonnull));

/* Like strcmp, with NULL before every string. */
int compare_optional(const char *a, const char *b);

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
