#include "analysis/scarce.h"

#include "base/compare.h"
#include "runtime/cache.h"

enum {
    /* So many objects are listed: one in 64, but of a small heap more. Each takes 16 bytes. */
    LISTED_SHARE = 64,
    LISTED_MIN = 1 << 16,
};

struct population {
    uint64_t count;
    uint32_t type;
};

static int compare_populations(const void *a, const void *b)
{
    const struct population *left = a, *right = b;
    return cp_compare_numbers(left->count, right->count)
               ?: cp_compare_numbers(left->type, right->type);
}

static void release(void *state)
{
    struct cp_scarce *scarce = state;
    free(scarce->marks);
    cp_vector_deinit(&scarce->objects);
}

struct cp_scarce *cp_scarce_choose(struct cp_heap *heap)
{
    size_t type_count = heap->types.count, count = 0;
    struct population *populations =
        cp_arena_new(heap->runtime->arena, struct population, type_count);
    struct cp_scarce *scarce = cp_runtime_new_state(heap->runtime, sizeof(*scarce), release);
    if (!populations || !scarce || !(scarce->marks = calloc(type_count + 1, 1)))
        return NULL;

    uint64_t total = 0;
    for (uint32_t type = 0; type < type_count; type++) {
        populations[count] = (struct population){cp_heap_count_of(heap, type), type};
        total += populations[count].count;
        count += !heap->types.items[type]->flags;
    }
    qsort(populations, count, sizeof(*populations), compare_populations);
    uint64_t room = cp_max(total / LISTED_SHARE, LISTED_MIN);
    for (size_t i = 0; i < count && populations[i].count <= room; i++) {
        room -= populations[i].count;
        scarce->marks[populations[i].type] = true;
    }
    return scarce;
}

bool cp_scarce_covers(const struct cp_scarce *scarce, const uint8_t *wanted, size_t type_count)
{
    for (size_t type = 0; type < type_count; type++) {
        if (wanted[type] && !(type < scarce->type_count && scarce->marks[type]))
            return false;
    }
    return true;
}
