/* The name that was most likely meant, by Damerau-Levenshtein distance without regard to case. A
 * name with dots is also near to its own last parts, as Shop.Order is to Ordr. */
#pragma once

#include <stddef.h>

/* Start with only `wanted` set. */
struct suggestion {
    const char *wanted;
    char *best; /* NULL while nothing is near; the caller frees it */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);
