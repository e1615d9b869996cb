/* Orders for sorting. Each gives a number below, at or above zero, as strcmp() does. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline int cp_compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* NULL comes before every string. */
static inline int cp_compare_optional(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : cp_compare_numbers(a != NULL, b != NULL);
}

/* Sets `index` to the first of `count` at which `is_past` holds; from there on it always does. */
#define CP_BISECT(index, count, is_past)                                                           \
    do {                                                                                           \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            (index) = low_ + (high_ - low_) / 2;                                                   \
            if (is_past)                                                                           \
                high_ = (index);                                                                   \
            else                                                                                   \
                low_ = (index) + 1;                                                                \
        }                                                                                          \
        (index) = low_;                                                                            \
    } while (0)
