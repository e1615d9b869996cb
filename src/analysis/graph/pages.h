/* Arrays with an entry for each object or reference. They come straight from the kernel, in huge
 * pages where it has them, and go back to it as soon as they are freed. */
#pragma once

#include "base/common.h"

/* Zeroed; NULL when memory runs out. Pages that are never written cost nothing. */
void *cp_pages_alloc(size_t count, size_t item_size);

#define cp_pages_new(type, count) ((type *)cp_pages_alloc(count, sizeof(type)))

/* Like realloc, but it only grows, and copies nothing. `pages` may be NULL. */
void *cp_pages_grow(void *pages, size_t count, size_t item_size);

/* Gives back the memory of the first `size` bytes, which will not be read again. */
void cp_pages_discard(void *pages, size_t size);

/* Accepts NULL. */
void cp_pages_free(void *pages);

static inline void cp_pages_free_variable(void *variable)
{
    cp_pages_free(*(void **)variable);
}

#define CP_AUTO_PAGES CP_CLEANUP(cp_pages_free_variable)

/* ---- Sets of small numbers ---- */

static inline uint64_t *cp_bitmap_new(size_t count)
{
    return cp_pages_new(uint64_t, count / 64 + 1);
}

static inline void cp_bitmap_set(uint64_t *bitmap, size_t index)
{
    bitmap[index / 64] |= UINT64_C(1) << index % 64;
}

static inline bool cp_bitmap_has(const uint64_t *bitmap, size_t index)
{
    return bitmap[index / 64] >> index % 64 & 1;
}
