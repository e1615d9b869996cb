/* The shapes of the two maps that lead from an address to its method. */
#pragma once

#include "base/common.h"

/* The range map is a tree over the top bits of a 57-bit address. */
enum {
    MAP_ADDRESS_BITS = 57,
    MAP_LEVELS = 5,
    MAP_LEVEL_BITS = 8,
    MAP_COLLECTIBLE_TAG = 1,
    FRAGMENT_MAX = 4096,
};

/* The nibble map has a nibble for each bucket of code: 0, or 1 + the place where a method starts.
 * Since .NET 10, a word that lies wholly inside one method holds that method's start instead. */
enum {
    CODE_ALIGNMENT = 4,
    BUCKET_SIZE = 32,
    NIBBLE_BITS = 4,
    NIBBLE_MASK = 0xf,
    NIBBLES_PER_WORD = 8,
    WORD_COVERAGE = BUCKET_SIZE * NIBBLES_PER_WORD,
    FIRST_POINTER_NIBBLE = 9,
    METHOD_MAX_SIZE = 16 * 1024 * 1024,
};

static inline uint64_t clr_map_untagged(uint64_t pointer)
{
    return pointer & ~(uint64_t)MAP_COLLECTIBLE_TAG;
}

/* The offset that a nibble stands for, in a bucket of the word at `index`. */
static inline uint64_t clr_nibble_start(uint64_t index, uint64_t bucket, uint64_t nibble)
{
    return index * WORD_COVERAGE + bucket * BUCKET_SIZE + (nibble - 1) * CODE_ALIGNMENT;
}
