/* Telling the collector's MADV_DONTDUMP marks from the program's.
 *
 * CoreCLR marks what it reserves, and clears the mark when it commits. But when memory is short it
 * also marks the free space of gen2 (gc_heap::reset_memory in gc.cpp, VirtualReset in
 * gcenv.unix.cpp), and leaves that mark when it puts objects there again. A program has reason to
 * mark only what cannot move: the other generations, and pinned objects. */
#include "analysis/dump.h"
#include "base/text.h"
#include "runtime/heap.h"
#include "runtime/roots.h"
#include "target/ranges.h"

/* A mapping of the heap that the collector may have marked. */
struct suspect {
    struct cp_range range;
    struct cp_mapping_usage *mapping;
    bool is_pinned; /* it lies within the pages of one pinned object */
};

struct inquiry {
    struct cp_heap *heap;
    CP_VECTOR(struct suspect) suspects;
};

/* The kernel marks its own pages in every process, which is no reason to open the heap. */
static bool is_marked(const struct cp_source *source, const struct cp_mapping_usage *mapping)
{
    unsigned wanted = CP_MAPPING_READ | CP_MAPPING_DONT_DUMP;
    if ((mapping->flags & (wanted | CP_MAPPING_DEVICE)) != wanted)
        return false;
    const struct cp_region *region = cp_source_find_region(source, mapping->range.start);
    return !region || !region->path || !cp_starts_with(region->path, "[vvar");
}

static bool collector_may_mark(const struct cp_heap *heap, struct cp_range range)
{
    const struct cp_range *reserved = cp_ranges_from(&heap->reserved, range.start);
    if (!reserved || reserved->start >= range.end)
        return false;
    const struct cp_heap_range *objects = cp_ranges_from(&heap->ranges, range.start);
    return !objects || objects->range.start >= range.end ||
           objects->generation < heap->runtime->backend->heap->marked_generations;
}

static cp_status visit_root(void *context, const struct cp_root *root)
{
    struct inquiry *inquiry = context;
    const struct cp_heap_range *home =
        root->flags & CLRPEEK_ROOT_PINNED ? cp_heap_range_at(inquiry->heap, root->value) : NULL;
    const struct suspect *next = home ? cp_ranges_from(&inquiry->suspects, root->value) : NULL;
    struct cp_heap_object object;
    if (!next || next->range.start >= home->range.end ||
        cp_heap_find_object(inquiry->heap, root->value, &object, NULL))
        return CLRPEEK_OK;

    uint64_t page_size = (uint64_t)getpagesize();
    struct cp_range pages = {cp_align_down(object.address, page_size),
                             cp_align_up(object.address + object.size, page_size)};
    for (struct suspect *suspect = cp_ranges_from(&inquiry->suspects, pages.start);
         suspect && suspect->range.end <= pages.end;
         suspect = cp_ranges_from(&inquiry->suspects, suspect->range.end))
        suspect->is_pinned |= suspect->range.start >= pages.start;
    return CLRPEEK_OK;
}

cp_status cp_dump_clear_collector_marks(struct cp_runtime *runtime, cp_mapping_usages *mappings,
                                        struct clrpeek_error *error)
{
    /* Where the heap cannot be read, any mark may be the collector's. */
    if (runtime->backend->heap && !runtime->backend->heap->marked_generations)
        return CLRPEEK_OK;
    struct inquiry inquiry = {0};
    struct clrpeek_error cause;
    cp_status status = CLRPEEK_OK;
    CP_FOR_EACH(mapping, mappings) {
        if (!is_marked(runtime->source, mapping))
            continue;
        if (!inquiry.heap && (status = cp_heap_get(runtime, &inquiry.heap, &cause)))
            break;
        if (collector_may_mark(inquiry.heap, mapping->range) &&
            !cp_vector_push(&inquiry.suspects,
                            ((struct suspect){mapping->range, mapping, false}))) {
            cp_vector_deinit(&inquiry.suspects);
            return cp_fail_no_memory(error);
        }
    }
    if (status)
        cp_note_gap(runtime->notes, CP_REMARK,
                    "memory marked MADV_DONTDUMP may be part of the heap, and --include-dontdump "
                    "keeps it: %s",
                    cause.message);
    else if (inquiry.suspects.count &&
             runtime->backend->roots->global_roots(runtime, visit_root, &inquiry, &cause))
        cp_note_warning(runtime->notes, CP_REMARK,
                        "the core may hold pinned objects that are marked MADV_DONTDUMP: %s",
                        cause.message);
    CP_FOR_EACH(suspect, &inquiry.suspects) {
        if (!suspect->is_pinned)
            suspect->mapping->flags &= ~(unsigned)CP_MAPPING_DONT_DUMP;
    }
    cp_vector_deinit(&inquiry.suspects);
    return CLRPEEK_OK;
}

/* No object lies in two ranges, nor outside the pages of its own. */
static bool exceeds_any_object(const struct cp_heap *heap, struct cp_range range)
{
    uint64_t page_size = (uint64_t)getpagesize();
    for (const struct cp_heap_range *objects = cp_ranges_from(&heap->ranges, range.start);
         objects && objects->range.start < range.start + page_size;
         objects = cp_ranges_from(&heap->ranges, objects->range.end)) {
        if (cp_align_up(objects->range.end, page_size) >= range.end)
            return false;
    }
    return true;
}

static bool would_ignore_mark(const struct cp_heap *heap, struct cp_range range)
{
    return collector_may_mark(heap, range) && exceeds_any_object(heap, range);
}

bool cp_dump_needs_no_unseen_marks(const struct cp_heap *heap,
                                   const struct cp_dump_content *content)
{
    CP_FOR_EACH(mapping, &content->mappings) {
        struct cp_range range = mapping->range;
        const struct cp_range *gap = cp_ranges_from(&content->left_out, range.start);
        bool is_left_out = gap && gap->start <= range.start && range.end <= gap->end;
        if ((mapping->flags & CP_MAPPING_UNSEEN) && !is_left_out && !would_ignore_mark(heap, range))
            return false;
    }
    return true;
}

struct cp_range cp_dump_find_markless_stretch(const struct cp_heap *heap,
                                              const cp_mapping_usages *mappings)
{
    struct cp_mapping_usage best = {0}, row = {0};
    CP_FOR_EACH(mapping, mappings) {
        if (!would_ignore_mark(heap, mapping->range)) {
            row.resident = 0;
            continue;
        }
        row.range.start = row.resident ? row.range.start : mapping->range.start;
        row.range.end = mapping->range.end;
        row.resident += mapping->resident;
        best = row.resident > best.resident ? row : best;
    }
    return best.range;
}
