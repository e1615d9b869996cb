#include "target/page_cache.h"

#include <sys/mman.h>

enum {
    ROOM_SIZE = 16 << 20,
    /* A fault costs more than the read that fills its page. So a job that outgrows this much gets
     * huge pages, and a small one stays small. */
    SMALL_ROOM = 1 << 20,
};

static bool make_room(struct cp_page_cache *cache)
{
    uint8_t *room =
        mmap(NULL, ROOM_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    madvise(room, SMALL_ROOM, MADV_NOHUGEPAGE);
    madvise(room + SMALL_ROOM, ROOM_SIZE - SMALL_ROOM, MADV_HUGEPAGE);
    cache->room = room;
    return true;
}

static uint8_t *load(struct cp_page_cache *cache, struct cp_memory *memory, uint64_t start)
{
    if (!cache->room && !make_room(cache))
        return NULL;
    if (cache->pages.count == ROOM_SIZE / CP_CACHED_PAGE)
        cp_page_cache_forget(cache);
    uint8_t *page = cache->room + cache->pages.count * CP_CACHED_PAGE;
    size_t done;
    return !memory->read(memory, start, page, CP_CACHED_PAGE, &done) &&
                   cp_map_put(&cache->pages, start, page)
               ? page
               : NULL;
}

struct cp_span cp_page_cache_get(struct cp_page_cache *cache, struct cp_memory *memory,
                                 uint64_t address)
{
    uint64_t start = cp_align_down(address, CP_CACHED_PAGE);
    const uint8_t *page = cp_map_get(&cache->pages, start) ?: load(cache, memory, start);
    return page ? cp_span_from((struct cp_span){page, CP_CACHED_PAGE}, address - start)
                : (struct cp_span){0};
}

void cp_page_cache_forget(struct cp_page_cache *cache)
{
    cp_map_deinit(&cache->pages);
}

void cp_page_cache_deinit(struct cp_page_cache *cache)
{
    cp_map_deinit(&cache->pages);
    if (cache->room)
        munmap(cache->room, ROOM_SIZE);
    cache->room = NULL;
}
