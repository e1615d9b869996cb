/* xxHash, built for AVX-512. It gains only if the secret that stands for the seed is derived once
 * for many pages. The hashes are the same. */
#ifdef __x86_64__
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f"))), apply_to = function)
#else
#pragma GCC target("avx512f")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR XXH_AVX512
#include "base/page_hash.h"

void cp_page_hash_each_avx512(const uint8_t *pages, size_t page_size, size_t count, uint64_t seed,
                              uint64_t *hashes)
{
    _Alignas(__m512i) uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];
    XXH3_generateSecret_fromSeed(secret, seed);
    for (size_t i = 0; i < count; i++)
        hashes[i] = XXH3_64bits_withSecretandSeed(pages + i * page_size, page_size, secret,
                                                  sizeof(secret), seed);
}

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
