#pragma once

#include <stdint.h>

/* One step of a running hash: each bit of `value` reaches both halves of the result. */
static inline uint64_t cp_hash_mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}
