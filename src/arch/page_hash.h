/* Telling whether a page of a target has changed, without keeping a copy of it. The kernel's own
 * record of that, the soft-dirty bit, is often not built in, and to use it would alter the target.
 */
#pragma once

#include <string.h>
#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/common.h"

/* What XXH3 calls a secret. It is made once, since to derive it takes a tenth of a page's time. */
struct cp_page_key {
    uint8_t bytes[192];
};

/* One that the target cannot foresee, so that it cannot choose two contents with one hash. */
static inline struct cp_page_key cp_page_key_make(void)
{
    struct cp_page_key key;
    uint64_t seed = cp_now();
    if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
        seed = cp_now();
    for (size_t i = 0; i < sizeof(key.bytes); i += sizeof(seed)) {
        uint64_t word = XXH3_64bits_withSeed(&i, sizeof(i), seed);
        memcpy(key.bytes + i, &word, sizeof(word));
    }
    return key;
}

/* Each is only for a CPU that has those instructions. */
uint64_t cp_page_hash_avx2(const void *bytes, size_t size, const struct cp_page_key *key);
uint64_t cp_page_hash_avx512(const void *bytes, size_t size, const struct cp_page_key *key);

static inline uint64_t cp_page_hash(const void *bytes, size_t size, const struct cp_page_key *key)
{
#ifdef __x86_64__
    /* The CPUs from before VBMI2 slow down for a while after AVX-512, and so would the target. */
    if (__builtin_cpu_supports("avx512vbmi2"))
        return cp_page_hash_avx512(bytes, size, key);
    if (__builtin_cpu_supports("avx2"))
        return cp_page_hash_avx2(bytes, size, key);
#endif
    return XXH3_64bits_withSecret(bytes, size, key->bytes, sizeof(key->bytes));
}
