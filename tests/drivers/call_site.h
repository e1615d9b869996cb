/* Tells apart the places from which a function is called, so that a sweep can visit each. */
#pragma once

#include <execinfo.h>

#include "base/map.h"

enum {
    SITE_DEPTH_MAX = 32,
    SITE_SLOTS = 1 << 18,
    SANITIZED_FRAMES = 2, /* its own backtrace(), and calls that are otherwise inlined or jumps */
};

__attribute__((weak)) void __asan_init(void); /* NOLINT(bugprone-reserved-identifier) */

struct call_site {
    void *frames[SITE_DEPTH_MAX];
    int depth;
    uint64_t key;
};

static inline struct call_site call_site_here(int depth)
{
    struct call_site site;
    site.depth = backtrace(site.frames, depth + (__asan_init ? SANITIZED_FRAMES : 0));
    site.key = cp_hash_bytes(site.frames, (size_t)site.depth * sizeof(*site.frames));
    return site;
}

/* How often this was called with `key` before. It allocates nothing. */
static inline uint32_t count_visit(uint64_t key)
{
    static struct {
        uint64_t key;
        uint32_t visits;
    } slots[SITE_SLOTS];
    for (size_t step = 0; step < SITE_SLOTS; step++) {
        size_t index = (key + step) % SITE_SLOTS;
        if (!slots[index].visits || slots[index].key == key) {
            slots[index].key = key;
            return slots[index].visits++;
        }
    }
    abort();
}
