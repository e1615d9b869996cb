/* Pages of a target that were read a word at a time. The runtime's records lie close together and
 * are read again and again, and each read of a process is a system call. */
#pragma once

#include "base/map.h"
#include "base/memory.h"

enum {
    CP_CACHED_PAGE = 4096
};

/* A zeroed one is empty. It starts afresh when it is full. */
struct cp_page_cache {
    struct cp_map pages; /* by address */
    uint8_t *room;
};

/* From `address` to the end of its page, until the next call. Empty unless `memory` has all of that
 * page. */
struct cp_span cp_page_cache_get(struct cp_page_cache *cache, struct cp_memory *memory,
                                 uint64_t address);

/* It keeps its room. */
void cp_page_cache_forget(struct cp_page_cache *cache);

void cp_page_cache_deinit(struct cp_page_cache *cache);
