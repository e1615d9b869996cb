/* Count and bytes, by type and by generation. */
#include "analysis/heap/questions.h"

static int compare_types(const void *a, const void *b)
{
    const struct clrpeek_type_total *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return strcmp(left->name, right->name);
}

static bool total_generations(const struct cp_heap *heap, struct clrpeek_census *census)
{
    struct cp_arena *arena = heap->runtime->arena;
    const char *const *names = heap->runtime->backend->heap->generation_names;
    const struct clrpeek_generation **list =
        cp_arena_new(arena, const struct clrpeek_generation *, CP_GENERATION_MAX);
    struct clrpeek_generation *records =
        cp_arena_new(arena, struct clrpeek_generation, CP_GENERATION_MAX);
    if (!list || !records)
        return false;
    for (size_t i = 0; names[i]; i++) {
        struct clrpeek_generation *generation = &records[i];
        *generation = (struct clrpeek_generation){names[i], .free_bytes = heap->free_bytes[i]};
        CP_FOR_EACH(tally, &heap->census[i]) {
            generation->count += tally->count;
            generation->bytes += tally->bytes;
        }
        census->count += generation->count;
        census->bytes += generation->bytes;
        census->free_bytes += generation->free_bytes;
        list[census->generation_count++] = generation;
    }
    census->generations = list;
    return true;
}

struct row {
    struct clrpeek_type_total total;
    uint64_t counts[CP_GENERATION_MAX], bytes[CP_GENERATION_MAX];
};

static bool has_instances(const struct cp_heap *heap, uint32_t index)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        if (heap->census[i].items[index].count)
            return true;
    }
    return false;
}

static bool total_types(struct cp_heap *heap, struct clrpeek_census *census)
{
    struct row *rows = cp_arena_new(heap->runtime->arena, struct row, heap->types.count + 1);
    const struct clrpeek_type_total **list = cp_arena_new(
        heap->runtime->arena, const struct clrpeek_type_total *, heap->types.count + 1);
    if (!rows || !list)
        return false;
    for (uint32_t index = 0; index < heap->census[0].count; index++) {
        if (!has_instances(heap, index))
            continue;
        uint32_t namesake = cp_heap_namesake(heap, index);
        struct row *row = &rows[namesake];
        for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
            struct cp_tally tally = heap->census[i].items[index];
            row->counts[i] += tally.count;
            row->bytes[i] += tally.bytes;
            row->total.count += tally.count;
            row->total.bytes += tally.bytes;
        }
        row->total.id = heap->types.items[namesake]->lowest_id;
        if (row->total.load_count) {
            row->total.load_count += !heap->types.items[index]->shared_id;
            continue;
        }
        row->total.load_count = 1;
        row->total.name = cp_heap_type_name(heap, namesake);
        row->total.generation_counts = row->counts;
        row->total.generation_bytes = row->bytes;
        list[census->type_count++] = &row->total;
    }
    qsort(list, census->type_count, sizeof(const void *), compare_types);
    census->types = list;
    return true;
}

cp_status cp_heap_census(struct cp_heap *heap, bool resumes, const struct clrpeek_census **census,
                         struct clrpeek_error *error)
{
    cp_status status = cp_heap_take_census(heap, "counting objects", error);
    if (resumes)
        cp_snapshot_resume(heap->runtime->snapshot);
    if (status)
        return status;

    struct clrpeek_census *totals = cp_arena_new(heap->runtime->arena, struct clrpeek_census, 1);
    if (!totals || !total_generations(heap, totals) || !total_types(heap, totals))
        return cp_fail_no_memory(error);
    totals->collector = heap->collector;
    *census = totals;
    return CLRPEEK_OK;
}
