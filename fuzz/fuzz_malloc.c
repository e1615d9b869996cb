/* Input: the mappings of an address space with glibc's malloc in it, two pages each. The first is
 * the library, and each is aligned as an arena's heap is. The input is walked once
 * as it is, and once without the library's variables, as createdump leaves it. */
#include <assert.h>

#include "analysis/report/malloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* tools/fuzz.py lays out its sample by these. */
enum {
    PAGE = 4096,
    SPACING = 64 << 20,
    MAPPING_SIZE = 2 * PAGE,
    MAPPINGS = 5, /* with the library */
};

struct space {
    struct cp_source source;
    struct cp_span bytes;
    bool lacks_variables;
};

static uint64_t start_of(size_t mapping)
{
    return (mapping + 1) * (uint64_t)SPACING;
}

static cp_status read_space(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                            size_t *done)
{
    const struct space *space = CP_CONTAINER_OF(memory, struct space, source.memory);
    uint64_t mapping = address / SPACING - 1, offset = address % SPACING;
    uint64_t end = !mapping && space->lacks_variables ? PAGE : MAPPING_SIZE;
    struct cp_span rest = cp_span_from(space->bytes, mapping * MAPPING_SIZE + offset);
    *done = mapping < MAPPINGS && offset < end ? cp_min(cp_min(size, rest.size), end - offset) : 0;
    if (*done)
        memcpy(buffer, rest.data, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

/* What native.c relies on. */
static void check(const struct cp_malloc *state, uint64_t mapped)
{
    uint64_t used = mapped, counted = 0;
    CP_FOR_EACH(heap, &state->heaps) {
        assert(heap->arena < state->arenas.count && heap->range.start <= heap->range.end);
        assert(heap->used <= cp_range_size(heap->range) &&
               heap->free <= cp_range_size(heap->range) - heap->used);
        used += heap->used;
        for (const struct cp_malloc_heap *other = state->heaps.items; other < heap; other++)
            assert(other->arena != heap->arena || other->range.start != heap->range.start);
    }
    for (size_t i = 0; i < CP_SIZE_CLASSES; i++)
        counted += state->sizes[i].bytes;
    assert(counted == used);
}

static void walk(struct cp_span bytes, bool lacks_variables)
{
    struct cp_region regions[MAPPINGS];
    for (size_t i = 0; i < MAPPINGS; i++)
        regions[i] = (struct cp_region){.range = {start_of(i), start_of(i) + MAPPING_SIZE},
                                        .path = i ? NULL : "/lib/libc.so.6",
                                        .flags = CP_REGION_READ | CP_REGION_WRITE};
    struct space space = {
        {.memory = {read_space}, .regions = {regions, MAPPINGS, MAPPINGS}}, bytes, lacks_variables};
    struct cp_snapshot snapshot = {.source = &space.source};
    CP_CLEANUP(cp_malloc_deinit) struct cp_malloc state = {.snapshot = &snapshot};
    if (cp_malloc_walk_arenas(&state, NULL))
        return;
    uint64_t mapped = cp_malloc_count_mapped(&state, regions[MAPPINGS - 1].range);
    assert(mapped <= MAPPING_SIZE);
    check(&state, mapped);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    walk((struct cp_span){data, size}, false);
    walk((struct cp_span){data, size}, true);
    return 0;
}
