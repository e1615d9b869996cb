/* Telling whether a page of a target has changed, without keeping a copy of it. The kernel's own
 * record of that, the soft-dirty bit, is often not built in, and to use it would alter the target.
 */
#pragma once

#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/common.h"

/* One that the target cannot foresee, so that it cannot choose two contents with one hash. */
static inline uint64_t cp_page_hash_seed(void)
{
    uint64_t seed = cp_now();
    return getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0 ? cp_now() : seed;
}

/* Only for a CPU that has AVX2. */
uint64_t cp_page_hash_avx2(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t cp_page_hash(const void *bytes, size_t size, uint64_t seed)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return cp_page_hash_avx2(bytes, size, seed);
#endif
    return XXH3_64bits_withSeed(bytes, size, seed);
}

/* Only for a CPU that has AVX-512. */
void cp_page_hash_each_avx512(const uint8_t *pages, size_t page_size, size_t count, uint64_t seed,
                              uint64_t *hashes);

/* The same for `count` pages in a row. */
static inline void cp_page_hash_each(const uint8_t *pages, size_t page_size, size_t count,
                                     uint64_t seed, uint64_t *hashes)
{
#ifdef __x86_64__
    /* The CPUs from before VBMI2 slow down for a while after AVX-512, and so would the target. */
    if (__builtin_cpu_supports("avx512vbmi2")) {
        cp_page_hash_each_avx512(pages, page_size, count, seed, hashes);
        return;
    }
#endif
    for (size_t i = 0; i < count; i++)
        hashes[i] = cp_page_hash(pages + i * page_size, page_size, seed);
}
