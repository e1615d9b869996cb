/* What a scan has to mind when it reads a heap after its stop; see live_heap.h. */
#include "runtime/heap_later.h"

#include "runtime/heap_survey.h"
#include "target/ranges.h"

static const struct clrpeek_error OUT_OF_MEMORY = {.status = CLRPEEK_NO_MEMORY,
                                                   .message = "out of memory"};

cp_status cp_heap_require_readable(struct cp_heap *heap, struct clrpeek_error *error)
{
    struct cp_heap_later *later = &heap->later;
    cp_status status = cp_snapshot_require_heap(heap->runtime->snapshot, error);
    if (status || cp_snapshot_is_frozen(heap->runtime->snapshot))
        return status;
    /* The survey may have lost some of its gaps, so there is no second try. */
    if (later->survey && !later->survey->ops->list_gaps(later->survey, &heap->unused))
        later->refusal = &OUT_OF_MEMORY;
    later->survey = NULL;
    if (later->refusal)
        return cp_fail(error, later->refusal->status, "%s", later->refusal->message);
    return later->is_overtaken ? cp_heap_fail_overtaken(heap, error) : CLRPEEK_OK;
}

cp_status cp_heap_fail_overtaken(struct cp_heap *heap, struct clrpeek_error *error)
{
    heap->later.is_overtaken = true;
    return cp_fail(error, CLRPEEK_CHANGED,
                   "a full collection moved the objects while they were read; try again, or hold "
                   "the process for the whole read with --exact");
}

bool cp_heap_was_in_use(const struct cp_heap *heap, uint64_t address)
{
    return cp_heap_range_at(heap, address) && !cp_range_set_has(&heap->unused, address);
}

bool cp_heap_keeps_place(const struct cp_heap *heap, uint64_t address)
{
    const struct cp_heap_range *range = cp_heap_range_at(heap, address);
    return range && !(heap->runtime->backend->heap->young_generations >> range->generation & 1) &&
           !cp_range_set_has(&heap->unused, address);
}

uint64_t cp_heap_changed_bytes(const struct cp_heap *heap)
{
    const struct cp_heap_later *later = &heap->later;
    if (!later->is_surveyed)
        return 0;
    return later->lost_bytes + later->instant->pages.changed_count * CP_WATCHED_PAGE;
}

bool cp_heap_was_still(const struct cp_heap *heap)
{
    const struct cp_heap_later *later = &heap->later;
    return !later->is_surveyed ||
           !(later->was_restless || later->is_overtaken || cp_heap_changed_bytes(heap) ||
             cp_activity_was_busy(&later->activity, heap->runtime->source));
}
