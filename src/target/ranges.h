/* Sorted arrays of items that each begin with a struct cp_range. */
#pragma once

#include "base/common.h"

/* For qsort(). */
static inline int cp_ranges_compare(const void *a, const void *b)
{
    const struct cp_range *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

static inline size_t cp_ranges_search(const void *items, size_t count, size_t item_size,
                                      uint64_t address)
{
    size_t low = 0;
    while (items && low < count) {
        size_t middle = low + (count - low) / 2;
        const struct cp_range *range = (const void *)((const char *)items + middle * item_size);
        if (range->end <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The item that holds `address`, else the next one, else NULL. Items must not overlap. */
#define cp_ranges_from(vector, address)                                                            \
    __extension__({                                                                                \
        size_t found =                                                                             \
            cp_ranges_search((vector)->items, (vector)->count, sizeof(*(vector)->items), address); \
        found < (vector)->count ? &(vector)->items[found] : NULL;                                  \
    })
