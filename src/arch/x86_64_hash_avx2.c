/* xxHash, built for AVX2. Distributions build its library for the oldest CPUs, and there a page
 * takes three times as long to hash. The hashes are the same. */
#ifdef __x86_64__
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR XXH_AVX2
#include "arch/page_hash.h"

uint64_t cp_page_hash_avx2(const void *bytes, size_t size, const struct cp_page_key *key)
{
    return XXH3_64bits_withSecret(bytes, size, key->bytes, sizeof(key->bytes));
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
