#include "analysis/graph/pages.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    /* Below this, the unused end of a huge page would weigh too much. */
    HUGE_PAGES_FROM = 2 * HUGE_PAGE,
    HEADER_SIZE = 64, /* holds the mapping's size, and keeps the items on a cache line */
};

static size_t *header_of(void *pages)
{
    return (size_t *)(void *)((char *)pages - HEADER_SIZE);
}

void *cp_pages_grow(void *pages, size_t count, size_t item_size)
{
    size_t wanted;
    if (__builtin_mul_overflow(count, item_size, &wanted) || wanted > SIZE_MAX / 2)
        return NULL;
    bool huge = wanted >= HUGE_PAGES_FROM;
    size_t size = cp_align_up(HEADER_SIZE + wanted, huge ? HUGE_PAGE : (size_t)getpagesize());

    size_t *header = pages ? header_of(pages) : NULL;
    if (header) {
        ASAN_UNPOISON_MEMORY_REGION(header, *header);
        header = mremap(header, *header, size, MREMAP_MAYMOVE);
    } else {
        header = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (header == MAP_FAILED)
        return NULL;
    if (huge)
        madvise(header, size, MADV_HUGEPAGE);
    *header = size;
    char *items = (char *)header + HEADER_SIZE;
    ASAN_POISON_MEMORY_REGION(items + wanted, size - HEADER_SIZE - wanted);
    return items;
}

void *cp_pages_alloc(size_t count, size_t item_size)
{
    return cp_pages_grow(NULL, count, item_size);
}

void cp_pages_discard(void *pages, size_t size)
{
    uintptr_t start = cp_align_up((uintptr_t)pages, HUGE_PAGE);
    uintptr_t end = cp_align_down((uintptr_t)pages + size, HUGE_PAGE);
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

void cp_pages_free(void *pages)
{
    if (!pages)
        return;
    size_t *header = header_of(pages);
    ASAN_UNPOISON_MEMORY_REGION(header, *header);
    munmap(header, *header);
}
