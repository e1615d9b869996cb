/* mono_gc_walk_heap() is exported and leads to most of the variables. The others are initialised
 * with values that nothing else in the runtime's data has. */
#include "mono/heap/collector.h"

#include "base/allocation.h"
#include "base/holes.h"
#include "mono/globals.h"

static const char WALK_HEAP[] = "mono_gc_walk_heap";

enum {
    INITIALISED_DATA_MAX = 1 << 20, /* the runtime has about 30 KB */
    NURSERY_ALIGNMENT = 4096,
};

struct search {
    /* The target, with a copy of the runtime's initialised data in front. */
    struct cp_memory memory;
    struct cp_span data;

    struct cp_mono *mono;
    struct cp_mono_collector *found;
    uint64_t last;
};

static cp_status read_through(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                              size_t *done)
{
    const struct search *search = CP_CONTAINER_OF(memory, struct search, memory);
    struct cp_runtime *runtime = &search->mono->runtime;
    struct cp_span bytes =
        cp_span_slice(search->data, address - runtime->identity.image.data.start, size);
    if (!bytes.data)
        return runtime->source->memory.read(&runtime->source->memory, address, buffer, size, done);
    memcpy(buffer, bytes.data, size);
    *done = size;
    return CLRPEEK_OK;
}

static struct cp_layout_reader reader_of(struct search *search)
{
    return layout_reader(&search->mono->layout, &search->memory);
}

static bool in_runtime(const struct search *search, uint64_t address)
{
    return cp_range_contains(search->mono->runtime.identity.image.range, address);
}

static bool is_variable(void *context, uint64_t address)
{
    const struct search *search = context;
    return cp_range_contains(mono_data_range(search->mono), address);
}

static bool holds(struct cp_layout_reader *reader, uint64_t address, unsigned field, unsigned value)
{
    return layout_read(reader, address, field) == layout_value(reader, value) && layout_ok(reader);
}

struct cp_range cp_mono_nursery(struct cp_layout_reader *reader, uint64_t variable)
{
    uint64_t section = layout_pointer(reader, variable);
    struct cp_range range = {layout_read(reader, section, MONO_Section_Start),
                             layout_read(reader, section, MONO_Section_End)};
    if (!range.start || range.start >= range.end || (range.start | range.end) % NURSERY_ALIGNMENT)
        layout_reject(reader, section);
    return range;
}

static bool is_nursery(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    cp_mono_nursery(&reader, address);
    return is_variable(context, address) && layout_ok(&reader);
}

static bool is_major_collector(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    return holds(&reader, address, MONO_MajorCollector_BlockSize, MONO_SIZEOF_Block) &&
           in_runtime(context, layout_read(&reader, address, MONO_MajorCollector_IterateObjects));
}

static bool is_minor_collector(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    return layout_read(&reader, address, MONO_MinorCollector_IsSplit) <= 1 &&
           in_runtime(context, layout_read(&reader, address, MONO_MinorCollector_Promote)) &&
           in_runtime(context, layout_read(&reader, address, MONO_MinorCollector_ClearFragments));
}

static bool is_fragment_allocator(void *context, uint64_t address)
{
    struct search *search = context;
    struct cp_layout_reader reader = reader_of(search);
    struct cp_range nursery = cp_mono_nursery(&reader, search->found->nursery);
    uint64_t fragment = layout_read(&reader, address, MONO_FragmentAllocator_All);
    uint64_t start = layout_read(&reader, fragment, MONO_Fragment_Start);
    uint64_t cursor = layout_read(&reader, fragment, MONO_Fragment_Cursor);
    uint64_t end = layout_read(&reader, fragment, MONO_Fragment_End);
    return layout_ok(&reader) && nursery.start <= start && start <= cursor && cursor <= end &&
           end <= nursery.end;
}

static bool is_array_list(struct cp_layout_reader *reader, uint64_t address, unsigned memory_type)
{
    if (!holds(reader, address, MONO_ArrayList_MemoryType, memory_type))
        return false;
    uint64_t capacity = layout_read(reader, address, MONO_ArrayList_Capacity);
    uint64_t next = capacity + layout_value(reader, MONO_ArrayListFirstBucketSlots);
    return (next & (next - 1)) == 0 &&
           layout_read(reader, address, MONO_ArrayList_Count) <= capacity &&
           !capacity == !layout_pointer(reader, address) && layout_ok(reader);
}

static bool is_block_list(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    return is_array_list(&reader, address, MONO_MemoryTypeBlocks) &&
           in_runtime(context, layout_read(&reader, address, MONO_ArrayList_IsSlotSet));
}

static bool is_descriptor_list(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    return is_array_list(&reader, address, MONO_MemoryTypeDescriptors) &&
           !layout_read(&reader, address, MONO_ArrayList_IsSlotSet);
}

static bool is_empty_block_list(void *context, uint64_t address)
{
    struct search *search = context;
    struct cp_layout_reader reader = reader_of(search);
    uint64_t block = layout_pointer(&reader, address);
    return is_variable(search, address) && block % layout_value(&reader, MONO_SIZEOF_Block) == 0 &&
           !in_runtime(search, block) && cp_mono_is_writable(search->mono, block);
}

static bool is_handle_tables(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    for (unsigned type = 0; type < CP_MONO_HANDLE_TYPE_COUNT; type++) {
        uint64_t table = address + type * layout_value(&reader, MONO_SIZEOF_HandleTable);
        if (!in_runtime(context, layout_read(&reader, table, MONO_ArrayList_IsSlotSet)) ||
            layout_read(&reader, table, MONO_HandleTable_Type) != type)
            return false;
    }
    return layout_ok(&reader);
}

static bool is_root_tables(void *context, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(context);
    for (unsigned i = 0; i < CP_MONO_ROOT_TABLE_COUNT; i++) {
        uint64_t table = address + i * layout_value(&reader, MONO_SIZEOF_SgenHashTable);
        if (!holds(&reader, table, MONO_SgenHashTable_MemoryType, MONO_MemoryTypeRoots) ||
            !holds(&reader, table, MONO_SgenHashTable_DataSize, MONO_SIZEOF_RootRecord))
            return false;
    }
    return true;
}

static bool is_another_finalizer_queue(void *context, uint64_t address)
{
    struct search *search = context;
    struct cp_layout_reader reader = reader_of(search);
    return address != search->found->finalizer_queues[0] &&
           holds(&reader, address, MONO_PointerQueue_MemoryType, MONO_MemoryTypeFinalizerQueue) &&
           layout_read(&reader, address, MONO_PointerQueue_Count) <=
               layout_read(&reader, address, MONO_PointerQueue_Capacity);
}

static bool note_variable(void *context, uint64_t address)
{
    struct search *search = context;
    if (address >= search->mono->runtime.identity.image.data.end)
        search->last = address;
    return false;
}

static void find(struct search *search, uint64_t *variable, struct cp_mono_clues clues)
{
    clues.context = search;
    if (!*variable)
        *variable = cp_mono_find_global(search->mono, &clues);
}

/* The two collectors are tables of functions, which lead to their own variables. */
static void find_through(struct search *search, uint64_t *variable, uint64_t collector,
                         unsigned entry, cp_mono_address_test *test)
{
    struct cp_mono *mono = search->mono;
    struct cp_layout_reader reader = reader_of(search);
    uint64_t function = *variable || !collector ? 0 : layout_read(&reader, collector, entry);
    struct cp_mono_operand_search operands = {
        mono->runtime.source->cpu,     mono->decoder, &search->memory,
        &mono->runtime.identity.image, .test = test,  .context = search};
    uint64_t hole = 0;
    if (in_runtime(search, function)) {
        CP_DEFER_HOLES(&hole);
        *variable = cp_mono_find_operand(&operands, (struct cp_range){function, function}, 0);
    }
    if (!*variable)
        cp_hole_met(hole);
}

static void find_large_objects(struct search *search)
{
    uint64_t *list = &search->found->large_objects;
    if (!layout_has(&search->mono->layout, MONO_LargeObject_Next)) {
        find(search, list,
             (struct cp_mono_clues){"sgen_los_object_array_list", WALK_HEAP, 1,
                                    .test = is_block_list});
        return;
    }
    /* An empty linked list has no shape, but the walk of the heap ends with this one. */
    uint64_t hole = 0;
    {
        CP_DEFER_HOLES(&hole);
        find(search, list, (struct cp_mono_clues){"sgen_los_object_list", .test = is_variable});
        find(search, list, (struct cp_mono_clues){NULL, WALK_HEAP, 1, .test = note_variable});
    }
    /* A walk that met a hole may not have come to its end. */
    if (!*list && !hole)
        *list = search->last;
    if (!*list)
        cp_hole_met(hole);
}

static void find_spaces(struct search *search)
{
    struct cp_mono_collector *found = search->found;
    find(search, &found->nursery,
         (struct cp_mono_clues){"sgen_nursery_section", WALK_HEAP, .test = is_nursery});
    find(search, &found->major,
         (struct cp_mono_clues){"sgen_major_collector", WALK_HEAP, .test = is_major_collector});
    find(search, &found->minor,
         (struct cp_mono_clues){"sgen_minor_collector", WALK_HEAP, 1, .test = is_minor_collector});
    find(search, &found->fragments,
         (struct cp_mono_clues){"mutator_allocator", WALK_HEAP, 1, .test = is_fragment_allocator});
    find_through(search, &found->promotion_fragments, found->minor,
                 MONO_MinorCollector_ClearFragments, is_variable);
    find_through(search, &found->blocks, found->major, MONO_MajorCollector_IterateObjects,
                 is_block_list);
    find_through(search, &found->sweep_state, found->major, MONO_MajorCollector_HaveSwept,
                 is_variable);
    find_through(search, &found->empty_blocks, found->major, MONO_MajorCollector_FreeSweptBlocks,
                 is_empty_block_list);
    find_large_objects(search);
}

static void find_handles(struct search *search)
{
    find(search, &search->found->handles,
         (struct cp_mono_clues){"gc_handles", .by_shape = true, .test = is_handle_tables});
}

static bool is_toggle_array(void *context, uint64_t address)
{
    const struct search *search = context;
    return is_variable(context, address) && address != search->found->toggle_callback;
}

/* The function that adds one reads the callback, the array and its count first, in that order. */
static void find_toggle_refs(struct search *search)
{
    static const char ADD[] = "mono_gc_toggleref_add";
    struct cp_mono_collector *found = search->found;
    find(search, &found->toggle_callback,
         (struct cp_mono_clues){"toggleref_callback", ADD, .test = is_variable,
                                .width = CP_POINTER_SIZE});
    find(search, &found->toggle_refs,
         (struct cp_mono_clues){"toggleref_array", ADD, .test = is_toggle_array,
                                .width = CP_POINTER_SIZE});
    find(search, &found->toggle_ref_count,
         (struct cp_mono_clues){"toggleref_array_size", ADD, .test = is_variable,
                                .width = sizeof(uint32_t)});
}

static void find_all(struct search *search)
{
    struct cp_mono_collector *found = search->found;
    find_spaces(search);
    find_handles(search);
    find_toggle_refs(search);
    find(search, &found->descriptors,
         (struct cp_mono_clues){"complex_descriptors", .by_shape = true,
                                .test = is_descriptor_list});
    find(search, &found->roots,
         (struct cp_mono_clues){"sgen_roots_hash", .by_shape = true, .test = is_root_tables});
    static const char *const queues[] = {"fin_ready_queue", "critical_fin_queue"};
    for (size_t i = 0; i < CP_COUNT_OF(queues); i++)
        find(search, &found->finalizer_queues[i],
             (struct cp_mono_clues){queues[i], "mono_gc_pending_finalizers", 1,
                                    .test = is_another_finalizer_queue});
}

static struct cp_mono_collector *run_search(struct cp_mono *mono, void (*run)(struct search *))
{
    if (!mono->collector)
        mono->collector = cp_arena_new(&mono->lasting, struct cp_mono_collector, 1);
    if (!mono->collector || mono->is_boehm)
        return mono->collector;

    struct cp_range data = mono->runtime.identity.image.data;
    size_t size = cp_min(data.end - data.start, INITIALISED_DATA_MAX);
    CP_AUTO_FREE void *copy = cp_allocated(malloc(size));
    struct cp_reader reader = cp_reader_over(&mono->runtime.source->memory);
    struct search search = {.memory = {read_through}, .mono = mono, .found = mono->collector};
    if (copy)
        search.data = cp_read_some(&reader, data.start, copy, size);
    run(&search);
    return mono->collector;
}

struct cp_mono_collector *cp_mono_collector_find(struct cp_mono *mono)
{
    return run_search(mono, find_all);
}

cp_status cp_mono_collector_require(struct cp_mono *mono, struct cp_mono_collector **collector,
                                    struct clrpeek_error *error)
{
    if (mono->is_boehm)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "the Boehm collector is not supported: only stacks can be read. Run the "
                       "program with mono-sgen to look at its heap");
    /* SGen makes a block at least a page long, and its header then has another layout. */
    uint64_t page_size = mono->runtime.source->page_size;
    if (page_size > mono->layout.value[MONO_SIZEOF_Block])
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "Mono's heap is not supported on a kernel with pages of %" PRIu64
                       " KiB: only stacks can be read",
                       page_size >> 10);
    struct cp_mono_collector *found = mono->collector;
    if (!(found && found->nursery && found->major) && !(found = cp_mono_collector_find(mono)))
        return cp_fail_no_memory(error);
    *collector = found;
    if (found->nursery && found->major)
        return CLRPEEK_OK;
    const struct cp_runtime_identity *identity = &mono->runtime.identity;
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "this build of Mono %s (%s) is not one that clrpeek knows%s: SGen's %s was not "
                   "found",
                   identity->version, identity->image.path,
                   mono->runtime.source->live ? "" : ", or the core is damaged",
                   found->nursery ? "major collector" : "nursery");
}

uint64_t cp_mono_handle_table(struct cp_mono *mono, enum cp_mono_handle_type type)
{
    const struct cp_mono_collector *found = mono->collector;
    if (!found || !found->handles)
        found = run_search(mono, find_handles);
    if (!found || !found->handles)
        return 0;
    return found->handles + type * mono->layout.value[MONO_SIZEOF_HandleTable];
}

bool cp_mono_collector_has(struct cp_mono *mono, uint64_t variable, const char *what)
{
    if (!variable)
        cp_note_gap(mono->runtime.notes, CP_HEAP_DAMAGED, "SGen's %s could not be found", what);
    return variable;
}
