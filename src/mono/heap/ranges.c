/* Where SGen's objects are: the nursery less its unused parts, the major heap's blocks, and the
 * large objects. Nothing here reads an object. */
#include "target/ranges.h"
#include "mono/heap/block.h"
#include "mono/heap/collector.h"
#include "mono/heap/heap.h"
#include "mono/heap/words.h"
#include "mono/threads.h"

enum {
    BLOCK_RUN_MAX = 1 << 20,     /* bytes of blocks in one range */
    LIST_MAX = 64 * 1000 * 1000, /* a terabyte of blocks */
    BLOCK_TAG_CHECKING = 2,
    LARGE_SIZE_PINNED = 1,
    SWEEP_BEGUN = 2, /* and the states after it */
};

struct lister {
    struct cp_mono *mono;
    const struct cp_mono_collector *collector;
    cp_heap_ranges *ranges;
    cp_range_set *reserved;
    CP_VECTOR(struct cp_range) found; /* holes in the nursery, then blocks */
    bool has_refreshed, no_memory;

    /* Of the array list that is being read. */
    cp_mono_word_visitor *add;
    struct cp_mono_list_place *place;
    cp_range_set known;
    uint64_t last_entry;
};

struct threads_at_work {
    size_t count, suspended;
    bool allocating;
};

static void look_at_thread(void *context, struct cp_layout_reader reader, uint64_t info)
{
    struct threads_at_work *threads = context;
    threads->count++;
    threads->suspended += layout_read(&reader, info, MONO_SgenThread_SuspendedAt) != 0;
    threads->allocating |= layout_read(&reader, info, MONO_SgenThread_IsAllocating) != 0;
}

/* The thread that collects notes where its own stack is first, and the others' once all have
 * stopped. While it waits for a thread that will not stop, nothing has moved. */
enum cp_heap_state cp_mono_heap_state(struct cp_runtime *runtime)
{
    struct cp_mono *mono = mono_of(runtime);
    if (mono->is_boehm)
        return CP_HEAP_AT_REST;
    struct threads_at_work threads = {0};
    cp_mono_thread_infos_visit(mono, look_at_thread, &threads);
    if (threads.suspended >= cp_min(2, cp_max(threads.count, 1)))
        return CP_HEAP_COLLECTING;
    return threads.allocating ? CP_HEAP_ALLOCATING : CP_HEAP_AT_REST;
}

/* These records are read once each, and lie a page apart, so remembering them would be a waste. */
static struct cp_layout_reader direct_reader(const struct lister *lister)
{
    return layout_reader(&lister->mono->layout, &lister->mono->runtime.source->memory);
}

static void add_range(struct lister *lister, struct cp_heap_range range)
{
    lister->no_memory |= !cp_vector_push(lister->ranges, range);
}

static void reserve(struct lister *lister, struct cp_range range)
{
    lister->no_memory |= !cp_vector_push(lister->reserved, range);
}

static void add_found(struct lister *lister, uint64_t start, uint64_t end)
{
    if (start < end)
        lister->no_memory |= !cp_vector_push(&lister->found, (struct cp_range){start, end});
}

/* ---- The nursery ---- */

static bool find_fragments(struct lister *lister, uint64_t allocator, struct cp_range nursery)
{
    struct cp_layout_reader reader = mono_reader(lister->mono);
    struct cp_list_guard guard = {0};
    uint64_t link = layout_read(&reader, allocator, MONO_FragmentAllocator_Available);
    while (layout_list_continues(&reader, &guard, link & ~(uint64_t)CP_MONO_TAGS, LIST_MAX)) {
        uint64_t fragment = link & ~(uint64_t)CP_MONO_TAGS;
        uint64_t cursor = layout_read(&reader, fragment, MONO_Fragment_Cursor);
        uint64_t end = layout_read(&reader, fragment, MONO_Fragment_End);
        if (cursor < nursery.start || cursor > end || end > nursery.end)
            layout_reject(&reader, fragment);
        add_found(lister, cursor, end);
        link = layout_read(&reader, fragment, MONO_Fragment_Next);
    }
    return mono_check(lister->mono, &reader, CP_HEAP_DAMAGED, "the nursery's free fragments");
}

/* False if some are unknown. A thread's buffer hardly matters, since it is zeroed when it is taken.
 */
static bool find_holes(struct lister *lister, struct cp_range nursery)
{
    struct cp_mono *mono = lister->mono;
    const struct cp_mono_collector *collector = lister->collector;
    CP_FOR_EACH(thread, &mono->learnt.threads) {
        struct cp_layout_reader reader = mono_reader(mono);
        uint64_t cursor = layout_read(&reader, (*thread)->info, MONO_SgenThread_TlabCursor);
        uint64_t end = layout_read(&reader, (*thread)->info, MONO_SgenThread_TlabEnd);
        if (cursor >= nursery.start && end <= nursery.end)
            add_found(lister, cursor, end);
    }
    if (!cp_mono_collector_has(mono, collector->fragments, "list of free nursery space") ||
        !cp_mono_collector_has(mono, collector->minor, "minor collector") ||
        !find_fragments(lister, collector->fragments, nursery))
        return false;
    struct cp_layout_reader reader = mono_reader(mono);
    return !layout_read(&reader, collector->minor, MONO_MinorCollector_IsSplit) ||
           (cp_mono_collector_has(mono, collector->promotion_fragments, "space for survivors") &&
            find_fragments(lister, collector->promotion_fragments, nursery));
}

static void add_nursery_range(struct lister *lister, struct cp_range range,
                              enum cp_mono_range_form form)
{
    add_range(lister, (struct cp_heap_range){range, CP_MONO_NURSERY, .form = form});
}

static void list_nursery(struct lister *lister, struct cp_heap *heap)
{
    struct cp_notes *notes = lister->mono->runtime.notes;
    struct cp_layout_reader reader = mono_reader(lister->mono);
    struct cp_range rest = cp_mono_nursery(&reader, lister->collector->nursery);
    if (!mono_check(lister->mono, &reader, CP_HEAP_DAMAGED, "the bounds of the nursery"))
        return;
    reserve(lister, rest);
    if (!find_holes(lister, rest)) {
        cp_note_gap(notes, CP_HEAP_DAMAGED,
                    "the nursery is left out, since what lies in its free space would pass "
                    "for objects");
        return;
    }
    cp_vector_sort(&lister->found, cp_ranges_compare);
    CP_FOR_EACH(hole, &lister->found) {
        if (hole->start >= rest.start && (hole->start | hole->end) % CP_OBJECT_ALIGNMENT == 0) {
            add_nursery_range(lister, (struct cp_range){rest.start, hole->start},
                              CP_MONO_RANGE_PACKED);
            add_nursery_range(lister, *hole, CP_MONO_RANGE_UNUSED);
            lister->no_memory |= !cp_range_set_add(&heap->unused, *hole);
            rest.start = hole->end;
        } else if (heap->state == CP_HEAP_AT_REST) {
            cp_note_gap(notes, CP_HEAP_DAMAGED,
                        "the records of the nursery's free space are damaged");
        }
    }
    add_nursery_range(lister, rest, CP_MONO_RANGE_PACKED);
}

/* ---- The lists of the old space ---- */

static cp_status add_if_new(void *context, uint64_t slot, uint64_t entry)
{
    struct lister *lister = context;
    /* An entry that is being moved into a hole is in both places for a moment. */
    bool is_repeated = entry == lister->last_entry && !lister->mono->runtime.snapshot;
    lister->place->has_holes |= is_repeated;
    lister->last_entry = entry;
    return is_repeated ? CLRPEEK_OK : lister->add(lister, slot, entry);
}

static void add_from_list(struct lister *lister, struct cp_layout_reader *reader, uint64_t list,
                          struct cp_mono_list_place *place, cp_mono_word_visitor *add)
{
    if (cp_mono_list_rewind_if_changed(reader, list, place)) {
        CP_FOR_EACH(range, lister->ranges)
            lister->no_memory |= !cp_range_set_add(&lister->known, range->range);
        lister->no_memory |= !cp_range_set_normalise(&lister->known);
    }
    lister->add = add;
    lister->place = place;
    lister->no_memory |=
        cp_mono_list_visit_from(reader, list, place, add_if_new, lister) != CLRPEEK_OK;
    cp_vector_deinit(&lister->known);
}

/* ---- Blocks ---- */

static cp_status add_block(void *context, CP_UNUSED uint64_t slot, uint64_t entry)
{
    struct lister *lister = context;
    struct cp_layout_reader reader = direct_reader(lister);
    uint64_t block = entry & ~(uint64_t)CP_MONO_TAGS;
    uint64_t size = layout_value(&reader, MONO_SIZEOF_Block);
    /* The sweeper wipes an empty block before it takes it off the list. */
    if ((entry & BLOCK_TAG_CHECKING) &&
        !mono_is_slot_size(reader.layout, layout_read(&reader, block, MONO_Block_SlotSize)))
        return CLRPEEK_OK;
    if (block % size || block + size < block)
        cp_note_gap(lister->mono->runtime.notes, CP_HEAP_DAMAGED,
                    "the list of major blocks is damaged");
    else if (!cp_range_set_has(&lister->known, block))
        add_found(lister, block, block + size);
    return CLRPEEK_OK;
}

bool cp_mono_is_sweeping(struct cp_mono *mono)
{
    struct cp_reader reader = mono_reader(mono).bytes;
    uint64_t state = mono->collector->sweep_state;
    return state && cp_read_u32(&reader, state) >= SWEEP_BEGUN;
}

static void list_blocks(struct lister *lister, struct cp_mono_old_space *space)
{
    uint64_t list = lister->collector->blocks;
    if (!cp_mono_collector_has(lister->mono, list, "list of major blocks"))
        return;
    struct cp_layout_reader reader = direct_reader(lister);
    add_from_list(lister, &reader, list, &space->blocks, add_block);
    mono_check(lister->mono, &reader, CP_HEAP_DAMAGED, "the list of major blocks");
    cp_vector_sort(&lister->found, cp_ranges_compare);

    cp_mono_collector_has(lister->mono, lister->collector->sweep_state, "sweeper");
    struct cp_heap_range run = {
        {0}, CP_MONO_MAJOR, CP_MONO_RANGE_BLOCKS, cp_mono_is_sweeping(lister->mono)};
    for (size_t i = 0; i < lister->found.count;) {
        run.range = lister->found.items[i++];
        while (i < lister->found.count && lister->found.items[i].start == run.range.end &&
               cp_range_size(run.range) < BLOCK_RUN_MAX)
            run.range.end = lister->found.items[i++].end;
        add_range(lister, run);
        reserve(lister, run.range);
    }
}

/* They hold no object, so damage to their list costs the answer nothing but their size. */
static void reserve_empty_blocks(struct lister *lister)
{
    struct cp_layout_reader reader = direct_reader(lister);
    struct cp_list_guard guard = {0};
    uint64_t size = layout_value(&reader, MONO_SIZEOF_Block);
    for (uint64_t block = layout_pointer(&reader, lister->collector->empty_blocks);
         layout_list_continues(&reader, &guard, block, LIST_MAX) && block % size == 0;
         block = layout_pointer(&reader, block))
        reserve(lister, (struct cp_range){block, block + size});
}

/* ---- Large objects ---- */

/* A program that runs may have mapped more since we looked. */
static bool is_mapped(struct lister *lister, uint64_t address)
{
    const struct cp_runtime *runtime = &lister->mono->runtime;
    if (cp_source_find_region(runtime->source, address))
        return true;
    if (runtime->snapshot || lister->has_refreshed)
        return false;
    lister->has_refreshed = true;
    return !cp_source_refresh(runtime->source, NULL) &&
           cp_source_find_region(runtime->source, address);
}

static cp_status add_large_object(void *context, CP_UNUSED uint64_t slot, uint64_t entry)
{
    struct lister *lister = context;
    struct cp_layout_reader reader = direct_reader(lister);
    uint64_t record = entry & ~(uint64_t)CP_MONO_TAGS;
    uint64_t object = layout_address(&reader, record, MONO_LargeObject_Object);
    if (cp_range_set_has(&lister->known, object))
        return CLRPEEK_OK;
    uint64_t size =
        layout_read(&reader, record, MONO_LargeObject_Size) & ~(uint64_t)LARGE_SIZE_PINNED;
    if (size % CP_OBJECT_ALIGNMENT || !size || object + size < object ||
        !is_mapped(lister, object + size - 1))
        layout_reject(&reader, record);
    if (!layout_ok(&reader)) {
        cp_note_gap(lister->mono->runtime.notes, CP_HEAP_DAMAGED,
                    "the records of some large objects cannot be read");
        return CLRPEEK_OK;
    }
    add_range(lister, (struct cp_heap_range){
                          {object, object + size}, CP_MONO_LARGE, .form = CP_MONO_RANGE_LARGE});

    /* Those that fit share sections, after a chunk of records. The others are mapped alone. */
    uint64_t section = layout_value(&reader, MONO_SIZEOF_LargeSection);
    uint64_t chunk = layout_value(&reader, MONO_SIZEOF_LargeChunk);
    uint64_t unit = object + size - record <= section - chunk ? section : chunk;
    reserve(lister,
            (struct cp_range){cp_align_down(record, unit), cp_align_up(object + size, unit)});
    return CLRPEEK_OK;
}

static void list_large_objects(struct lister *lister, struct cp_mono_old_space *space)
{
    uint64_t list = lister->collector->large_objects;
    if (!cp_mono_collector_has(lister->mono, list, "list of large objects"))
        return;
    struct cp_layout_reader reader = direct_reader(lister);
    if (layout_has(reader.layout, MONO_LargeObject_Next)) {
        struct cp_list_guard guard = {0};
        uint64_t known = space->newest_large;
        space->newest_large = layout_pointer(&reader, list);
        for (uint64_t record = space->newest_large;
             record != known && layout_list_continues(&reader, &guard, record, LIST_MAX);
             record = layout_read(&reader, record, MONO_LargeObject_Next))
            add_large_object(lister, 0, record);
    } else {
        add_from_list(lister, &reader, list, &space->large_objects, add_large_object);
    }
    mono_check(lister->mono, &reader, CP_HEAP_DAMAGED, "the list of large objects");
}

/* ---- All of them ---- */

bool cp_mono_old_space_extend(struct cp_mono *mono, struct cp_mono_old_space *space)
{
    struct lister lister = {mono, mono->collector, &space->ranges, .reserved = &space->reserved};
    bool is_first = !space->reserved.count;
    list_blocks(&lister, space);
    if (is_first && !space->omits_empty_blocks)
        reserve_empty_blocks(&lister);
    list_large_objects(&lister, space);
    cp_vector_deinit(&lister.found);
    return !lister.no_memory;
}

void cp_mono_old_space_deinit(struct cp_mono_old_space *space)
{
    cp_vector_deinit(&space->ranges);
    cp_vector_deinit(&space->reserved);
    *space = (struct cp_mono_old_space){0};
}

static void add_old_space(struct lister *lister)
{
    CP_CLEANUP(cp_mono_old_space_deinit) struct cp_mono_old_space fresh = {0};
    const struct cp_mono_old_space *space = cp_mono_surveyed_space(lister->mono) ?: &fresh;
    if (space == &fresh)
        lister->no_memory |= !cp_mono_old_space_extend(lister->mono, &fresh);
    CP_FOR_EACH(range, &space->ranges)
        add_range(lister, *range);
    lister->no_memory |= !cp_range_set_add_all(lister->reserved, &space->reserved);
}

cp_status cp_mono_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                            struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_mono_collector *collector = cp_mono_collector_find(mono);
    cp_status status = cp_mono_collector_require(mono, &collector, error);
    if (status)
        return status;
    struct lister lister = {mono, collector, &heap->ranges, .reserved = &heap->reserved};
    add_old_space(&lister);
    list_nursery(&lister, heap);
    cp_vector_deinit(&lister.found);

    struct cp_layout_reader reader = mono_reader(mono);
    bool concurrent = layout_read(&reader, collector->major, MONO_MajorCollector_IsConcurrent);
    heap->collector = concurrent ? "SGen, concurrent" : "SGen";
    return lister.no_memory ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
